// A kernel is named after the ops that it holds, then its number in the plan, and then any tag.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>

#include <kiln/descriptor.h>

namespace kiln {

/// For example `conv_add_relu_3`. `origins` are nodes of the canonical graph. It holds no text of a user's.
std::string kernel_name(const Descriptor& descriptor, const std::set<int>& origins, std::size_t number);

/// The end of a tagged name, without the ops. Equal code has the same, whichever ops it was written with.
std::string_view number_and_tag(std::string_view name);

/// Changes only the kernel's declaration, as one of its variables may have the same name.
void rename_kernel(std::string& code, std::string_view name, std::string_view new_name);

}  // namespace kiln
