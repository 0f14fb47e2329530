import json

import pytest

MAXIMUM = {"type": "reduce_max", "axis": 1, "dims": [64, 4096], "dtype": "f32"}


def test_a_file_standard_input_and_flags_give_one_source_without_a_driver(shell):
    no_driver = {"OCL_ICD_FILENAMES": "", "OCL_ICD_VENDORS": str(shell.folder)}
    flags = "reduce_max --axis -1 --dims 64x4096 --dtype f32 --check".split()
    runs = [
        shell.run("gen-kernel", shell.write("op.json", MAXIMUM), **no_driver),
        shell.run("gen-kernel", "-", stdin=json.dumps(MAXIMUM), **no_driver),
        shell.run("gen-kernel", *flags, **no_driver),
    ]
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert "__kernel" in runs[0].stdout
    assert runs[0].stdout == runs[1].stdout == runs[2].stdout
    assert "valid OpenCL C" in runs[2].stderr


def test_launch_gives_the_grid_and_the_arguments(shell):
    flags = "gather --axis 0 --input f32:50257x768 --input i32:128 --target mali --launch".split()
    (launch,) = json.loads(shell.run("gen-kernel", *flags).stdout)["launches"]
    assert launch["global_size"] == launch["groups"] * launch["group_size"] > 0
    assert sorted((buffer["role"], buffer["position"]) for buffer in launch["buffers"]) == [
        ("input", 0),
        ("input", 1),
        ("output", 0),
    ]


def test_flags_reach_every_part_of_a_descriptor(shell):
    flags = "concat --axis 0 --input u8:2x3:scale=0.5:strides=4x1 --output scale=2:zero_point=7".split()
    descriptor = shell.json("gen-kernel", *flags)["descriptor"]
    assert descriptor["inputs"][0]["strides"] == [4, 1]
    assert descriptor["outputs"] == [{"dtype": "u8", "dims": [2, 3], "scale": 2, "zero_point": 7}]
    flags = "reduce_max --axes 0,2 --keep-dims --input f16:2x3x4".split()
    assert shell.json("gen-kernel", *flags)["descriptor"]["outputs"][0]["dims"] == [1, 3, 1]


@pytest.mark.parametrize(
    ("flags", "dims"),
    [
        ("slice --starts=-1,0 --ends=-9,2 --steps=-2,1", [2, 2]),
        ("transpose --perm 1,0", [6, 4]),
        ("reshape --shape=2x-1 --allow-zero", [2, 12]),
        ("tile --repeats 2x1", [8, 6]),
        ("pad --before 1,0 --after 0,2 --value=-inf", [5, 8]),
        ("arg_max --axis 1 --select-last-index --keep-dims", [4, 1]),
        ("layer_norm --epsilon 1e-6 --input f32:4x6", [4, 6]),
        ("matmul --input f32:5x4", [5, 6]),
        ("resize --shape 9 --axes=-1 --mode cubic --cubic-coefficient=-0.5 --exclude-outside", [4, 9]),
        ("resize --scales 0.5x1.5 --coordinates tf_crop_and_resize --roi 0,0,1,0.5 --nearest ceil", [2, 4]),
        ("quantize --output i8:scale=0.5", [4, 6]),
    ],
)
def test_flags_reach_the_attributes_of_the_wider_ops(shell, flags, dims):
    descriptor = shell.json("gen-kernel", *flags.split(), "--input", "f32:4x6")["descriptor"]
    assert descriptor["outputs"][0]["dims"] == dims


@pytest.mark.parametrize(
    ("flags", "dims"),
    [
        ("conv --input f16:4x2x3x3 --groups 2 --steps 2x1 --before 1x0", ["n", 4, 3, 4]),
        ("conv_transpose --input f16:4x2x3x3 --steps 2x2 --output-padding 0x1", ["n", 2, 13, 14]),
        ("average_pool --window 3x2 --dilations 1x2 --steps 2x2 --ceil-mode --count-padding", ["n", 4, 3, 3]),
    ],
)
def test_flags_place_windows(shell, flags, dims):
    op, *rest = flags.split()
    descriptor = shell.json("gen-kernel", op, "--input", "f16:n,4,6,6", *rest, "--check")["descriptor"]
    assert descriptor["outputs"][0]["dims"] == dims


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.json", "cannot read missing.json"),
        ("reduce_mux --input f32:4", 'did you mean "reduce_max"'),
        ("reduce_max --input f32:4xx", "dims"),
        ("reduce_max --input f32:4 --depth 3", 'unknown key "depth"'),
        ("reduce_max --input f32:4 --target malli", 'did you mean "mali"'),
        ("reduce_max --input f32:4 --schedule group=many", "group must be a whole number"),
        ("op.json --axis 0", "cannot be combined"),
        ("reduce_max --nonsense", "--nonsense"),
    ],
)
def test_bad_input_exits_with_two_and_names_the_cause(shell, arguments, cause):
    assert cause in shell.refusal(2, "gen-kernel", *arguments.split())


def test_dot_boxes_nodes_by_launch_and_keeps_names_as_text(shell):
    graph = {
        "type": "graph",
        "inputs": [{"name": "x", "dtype": "f32", "dims": [64, 48]}],
        "nodes": [
            {"type": "softmax", "axis": 0, "name": 'say "]; evil', "in": ["x"], "out": ["a"]},
            {"type": "softmax", "axis": 1, "in": ["a"], "out": ["y"]},
            {"type": "tanh", "in": ["x"], "out": ["unused"]},
        ],
        "outputs": ["y"],
    }
    run = shell.run("gen-kernel", shell.write("graph.json", graph), "--dot")
    assert run.returncode == 0
    unused, first, second = run.stdout.split("subgraph")[1:]
    assert "no work" in unused and "tanh" in unused
    assert "launch 0" in first and r'[label="softmax \"say \"]; evil\""]' in first
    assert "launch 1" in second and "node0 -> node1" in second
