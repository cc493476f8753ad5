"""Roofline, findings and attribution, on traces small enough to work out. The GPU is an H100 SXM."""

import shutil

import pytest

import tracewh
from support import ingested, rows, value
from support.jobs import kernel, launch, span, write_trace

H100 = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "numSms": 132, "computeMajor": 9, "computeMinor": 0}
CUBE = [[4096, 4096], [4096, 4096]]
CUBE_US = 2 * 4096**3 / 989.4e6  # at the peak of bfloat16


def shapes(dims, dtype="c10::BFloat16"):
    return {"Input Dims": dims, "Input type": [dtype] * len(dims)}


def one_step(*calls):
    """Each call is an operator, its args, a kernel, its duration and its blocks. They run back to back."""
    events, now = [], 20
    for number, (operator, args, name, duration, blocks) in enumerate(calls, 1):
        grid = {"grid": [blocks, 1, 1], "block": [128, 1, 1]}
        events += [span("cpu_op", operator, 3 * number, 2, **args), launch(3 * number, number)]
        events.append(kernel(name, now, duration, number, **grid))
        now += duration
    return [span("user_annotation", "ProfilerStep#1", 0, now), *events]


PLANTED = {
    "healthy": [("aten::mm", shapes(CUBE), "nvjet_tst_256x128", 200, 1320)],
    "below_roof": [("aten::mm", shapes(CUBE), "nvjet_tst_256x128", 1400, 1320)],
    "no_tensor_cores": [("aten::mm", shapes(CUBE, "float"), "sm90_xmma_gemm_f32f32_ffma", 2500, 1320)],
    "old_architecture": [("aten::mm", {}, "cutlass_80_tensorop_bf16_s16816gemm_align8", 1000, 1320)],
    "misaligned": [("aten::mm", shapes([[4096, 4096], [4096, 4099]]), "nvjet_tst_256x128", 450, 1320)],
    "partial_wave": [("aten::mm", {}, "nvjet_tst_256x128", 1000, 140)],
    "unfused_chain": [
        (f"aten::{name}", {}, "vectorized_elementwise_kernel", 300, 9000) for name in ("mul", "add", "gelu")
    ],
}
OTHERS = {
    "tf32": [("aten::mm", shapes(CUBE, "float"), "sm90_xmma_gemm_tf32f32", 400, 1320)],
    "too_fast": [("aten::mm", shapes(CUBE), "nvjet", 100, 1320), ("aten::gelu", shapes([[4096, 4096]]), "gelu", 10, 9)],
    "port": [("aten::mm", shapes(CUBE), "gemm", 150, 1320), ("aten::mm", shapes([[8, 64], [64, 8]]), "gemm", 56, 1320)],
    "original": [
        ("aten::mm", shapes(CUBE), "gemm", 250, 1320),
        ("aten::mm", shapes([[8, 64], [64, 8]]), "gemm", 2, 1320),
    ],
}


def training():
    """Two layers of one class; the second is differentiated on autograd's thread, and allocates."""
    events = [span("python_function", "nn.Module: Net_0", 0, 40), span("python_function", "net.py(7): forward", 1, 38)]
    for number in (1, 2):
        at = 15 * number - 10
        events += [
            span("python_function", f"nn.Module: Linear_{number}", at, 12),
            span("python_function", "torch/nn/modules/linear.py(124): forward", at + 1, 10),
            span("cpu_op", "aten::mm", at + 2, 8, **{"Sequence number": number}),
            *(launch(at + 3, number), kernel("forward", 100 * number, 10, number)),
        ]
    memory = [(26, 1, 30, 130), (27, 2, 50, 180), (28, 1, -30, 150), (29, 3, 40, 190), (45, 2, -50, 140)]
    for at, address, change, total in memory:
        args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": change, "Total Allocated": total}
        events.append(span("cpu_instant_event", "[memory]", at, 0, **args) | {"ph": "i"})
    backward = "autograd::engine::evaluate_function: MmBackward0"
    return [
        *events,
        span("user_annotation", "backward", 50, 30),
        *(
            span("cpu_op", backward, 55, 10, tid=2, **{"Sequence number": 2}),
            launch(57, 3, tid=2),
            kernel("grad", 300, 70, 3),
        ),
        *(span("cpu_op", "aten::copy_", 58, 5, tid=3), launch(59, 4, tid=3), kernel("prefetch", 400, 900, 4)),
    ]


def capture(start, rows_of_batch, names):
    events = [launch(start, start, "cudaStreamBeginCapture"), launch(start + 90, start + 1, "cudaStreamEndCapture")]
    for place, (operator, name) in enumerate(zip(("aten::mm", "aten::gelu", "aten::mm"), names)):
        at = start + 10 + 20 * place
        events.append(span("cpu_op", operator, at, 10, **shapes([[rows_of_batch, 64], [64, 64]])))
        events.append(launch(at + 1, at) | {"args": {"correlation": at, **({"kernel": name} if name else {})}})
    return events


def replays(count):
    names = ("gemm_a", "gelu", "gemm_b")
    return [
        event
        for n in range(1, count + 1)
        for event in (
            launch(1000 * n, 9000 + n, "cudaGraphLaunch"),
            *(kernel(name, 1000 * n + 10 + 20 * place, 10 + place, 9000 + n) for place, name in enumerate(names)),
        )
    ]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("busy")
    named, nameless = ("gemm_a", "gelu", "gemm_b"), (None,) * 3
    traces = {
        **{name: one_step(*calls) for name, calls in (PLANTED | OTHERS).items()},
        "training": training(),
        "graph": [*capture(100, 8, nameless), *replays(2)],
        "two_sizes": [*capture(100, 8, named), *capture(300, 16, named), *replays(1)],
        "another_graph": [*capture(100, 8, ("x", "y", "z")), *replays(1)],
    }
    for name, events in traces.items():
        write_trace(folder / "in" / f"{name}.json", *events, deviceProperties=[H100])
    for name, device in {
        "mig": H100 | {"numSms": 16},
        "nameless": {
            "id": 0,
            "numSms": 304,
            "computeMajor": 9,
            "computeMinor": 4,
            "warpSize": 64,
            "totalGlobalMem": 256 << 30,
        },
    }.items():
        write_trace(folder / "in" / f"{name}.json", *one_step(*PLANTED["healthy"]), deviceProperties=[device])
    return ingested(folder, folder / "in")


def test_each_planted_fault_is_the_one_finding(warehouse):
    found = dict(rows(warehouse, "SELECT run, list(finding) FROM findings WHERE cost_pct > 10 GROUP BY run"))
    # Tensor cores halve the time of a product in fp32, and 16 bits halve it again.
    expected = {run: [run] for run in PLANTED} | {"healthy": [], "no_tensor_cores": ["no_tensor_cores", "precision"]}
    assert {run: sorted(found.get(run, [])) for run in PLANTED} == expected


def test_the_roofline_and_mfu(warehouse):
    query = "SELECT bound, peak_pct, recoverable_ns, unit FROM roofline WHERE run = ? ORDER BY gpu_ns DESC"
    saved_ns = pytest.approx(1000 * (200 - CUBE_US), abs=1)
    assert rows(warehouse, query, "healthy") == [("compute", pytest.approx(100 * CUBE_US / 200), saved_ns, "bf16")]
    assert rows(warehouse, query, "tf32")[0][1:4:2] == (pytest.approx(100 * 2 * CUBE_US / 400), "tf32")
    assert rows(warehouse, query, "too_fast") == [("compute", None, 0, "bf16"), ("memory", None, 0, "bf16")]
    mfu = dict(rows(warehouse, "SELECT run, value FROM run_metrics WHERE metric = 'mfu_pct'"))
    assert (mfu["healthy"], "too_fast" in mfu, "mig" in mfu) == (pytest.approx(100 * CUBE_US / 220), False, False)


def test_devices_are_told_apart_and_can_be_added(warehouse, tmp_path):
    models = dict(rows(warehouse, "SELECT run, model FROM device_models"))
    assert (models["healthy"], models["nameless"], models["mig"]) == ("H100 SXM", "MI325X", None)
    own = tracewh.open(shutil.copytree(warehouse.path, tmp_path / "own"))
    (own.path / "device_peaks.csv").write_text(f"model,dtype,flop_per_s,bytes_per_s\n{H100['name']},bf16,2e15,1e12\n")
    assert own.summary("mig")["mfu_pct"] == pytest.approx(100 * 2 * 4096**3 / 2e9 / 220)
    (own.path / "device_peaks.csv").write_text("model,dtype,flop_per_s,bytes_per_s\nx,bf16,fast,1\n")
    with pytest.raises(tracewh.TracewhError, match=r"device_peaks\.csv, line 2"):
        own.summary("mig")


def test_a_diff_shows_the_shape_that_the_total_hides(warehouse):
    diff = warehouse.diff("original", "port")
    assert [(shape.change_ns, shape.ratio) for shape in diff.shapes] == [(-100_000, 0.6), (54_000, 28)]
    assert any("[[8,64],[64,8]] takes 28.0 times as long" in warning for warning in diff.warnings)


def test_modules_lines_and_memory(warehouse, tmp_path):
    def of(query):
        return rows(warehouse, f"{query} WHERE run = 'training' ORDER BY ALL")

    assert of("SELECT path, calls, gpu_ns, backward_gpu_ns FROM module_time") == [
        ("Net", 1, 20_000, 70_000),
        ("Net/Linear", 2, 20_000, 70_000),
    ]
    assert of("SELECT file, line, gpu_ns FROM source_time") == [("net.py", 7, 90_000)]
    assert of("SELECT name, gpu_ns FROM annotation_time") == [("backward", 70_000)]
    assert of("SELECT op_name, module, bytes FROM memory_owners") == [
        ("(allocated before the capture)", None, 100),
        ("aten::mm", "Net/Linear", 90),
    ]
    warehouse.export("training", tmp_path / "stacks.folded")
    stacks = dict(line.rsplit(" ", 1) for line in (tmp_path / "stacks.folded").read_text().splitlines())
    assert sorted(map(int, stacks.values())) == [20_000, 70_000, 900_000]
    assert all(stack.startswith("nn.Module: Net;net.py(7): forward;") for stack in stacks if "prefetch" not in stack)


def test_a_replay_has_what_its_capture_had_where_that_is_sure(warehouse):
    query = "SELECT name, calls, gpu_ns, input_dims FROM operator_shapes WHERE run = ? ORDER BY name"
    dims = "[[8,64],[64,64]]"
    assert rows(warehouse, query, "graph") == [("aten::gelu", 2, 22_000, dims), ("aten::mm", 4, 44_000, dims)]
    assert rows(warehouse, query, "two_sizes") == [("aten::gelu", 1, 11_000, None), ("aten::mm", 2, 22_000, None)]
    assert rows(warehouse, query, "another_graph") == []
    assert value(warehouse, "SELECT calls FROM operator_summary WHERE run = 'graph' AND name = 'aten::mm'") == 4
