// The names of what lies behind the handles. None of it is API.
#pragma once

namespace kiln::detail {

struct Access;
class Completion;
struct DescriptorState;
struct FutureState;
struct GraphState;
struct ModelState;
struct OpSpec;
struct PlanState;
struct ReplayState;
struct RuntimeState;
class Storage;
struct TensorView;

}  // namespace kiln::detail
