"""Small model-written inputs on which steps were once found or weighed wrongly."""

from pathlib import Path

import pytest

from support import diagnostics, ingested, rows, value
from support.jobs import kernel, launch, span, write_trace

INPUTS = Path(__file__).with_name("inputs")


def of(folder, name):
    return ingested(folder, INPUTS / name)


def test_a_loader_that_stalls_in_half_the_steps_is_the_job(tmp_path):
    """The 30 ranges take 2,630 ms: 16 of them 40 ms, and 14 from 102 to 161 ms."""
    warehouse = of(tmp_path, "loader_stalls_half_the_steps.json")
    assert value(warehouse, "SELECT wall_ns FROM typical_step") == pytest.approx(2630e6 / 30, rel=0.005)
    first = rows(warehouse, "SELECT finding, cost_pct FROM findings ORDER BY cost_ns DESC")[0]
    assert first == ("input_bound", pytest.approx(54, abs=1.5))


def test_the_blocks_of_one_cold_pass_are_no_steps(tmp_path):
    """Ten equal blocks follow a first launch call of 1.25 s."""
    warehouse = of(tmp_path, "cold_pass_of_equal_blocks.json")
    assert value(warehouse, "SELECT count(*) FROM steps") == 0
    assert value(warehouse, "SELECT cost_ns FROM findings WHERE finding = 'one_off_cost'") >= 1_125_000_000


@pytest.mark.parametrize(("is_cold", "steps"), [(True, 0), (False, 10)])
def test_blocks_that_end_a_capture_are_layers_if_its_first_launch_took_far_longer(is_cold, steps, tmp_path):
    """Ten blocks of 25 kernels take 25 ms. The second before them is in a launch, or else only before the first."""
    events = [launch(0, 1, duration=1_000_000), kernel("embed", 1_000_000, 10, 1)] if is_cold else []
    events += [span("cpu_op", "import", 0, 1_000_000)]
    for number in range(250):
        start = 1_000_100 + 100 * number
        events += [launch(start, number + 2), kernel(f"k{chr(97 + number % 25)}", start + 5, 90, number + 2)]
    found = value(ingested(tmp_path, write_trace(tmp_path / "a.json", *events)), "SELECT count(*) FROM steps")
    assert found == pytest.approx(steps, abs=steps / 10)


def test_frames_with_an_occasional_second_kernel_are_steps(tmp_path):
    """There are 100 frames of 8.33 ms. Those at the two ends may be lost."""
    warehouse = of(tmp_path, "frames_with_optional_kernel.json")
    assert 98 <= value(warehouse, "SELECT count(*) FROM steps") <= 100
    assert value(warehouse, "SELECT wall_ns FROM typical_step") == pytest.approx(8_333_000, rel=0.05)


def test_kernels_at_random_have_no_steps(tmp_path):
    assert value(of(tmp_path, "random_kernels_no_steps.json.gz"), "SELECT count(*) FROM steps") == 0


def test_merged_ranks_without_host_events_stay_apart(tmp_path):
    """Each of two ranks runs 8 steps of 10 kernels, 1.818 ms apart, with 1.498 ms of compute."""
    warehouse = of(tmp_path, "merged_ranks_gpu_only.json")
    ((kernels, steps),) = rows(warehouse, "SELECT list(DISTINCT kernels), count(*) FROM step_summary")
    assert (kernels, 14 <= steps <= 16) == ([10], True)
    assert rows(warehouse, "SELECT rank, wall_ns, compute_ns FROM typical_step ORDER BY rank") == [
        (rank, pytest.approx(1_818_000, rel=0.02), pytest.approx(1_498_000, rel=0.02)) for rank in (0, 1)
    ]


def test_merged_ranks_each_have_their_gpu_also_when_derived_again(tmp_path):
    """Both call theirs device 0, and compute on it for 8 times 1.498 ms."""
    warehouse = of(tmp_path, "merged_ranks_gpu_only.json")
    for _ in range(2):
        found = rows(warehouse, "SELECT rank, device, busy_ns FROM gpu_time ORDER BY rank")
        assert (found, diagnostics(warehouse)["devices_renumbered"]) == ([(0, 0, 11_984_000), (1, 1, 11_984_000)], 1)
        warehouse.refresh(steps="marked")


def test_two_processes_without_a_pid_are_read(tmp_path):
    """One operator has no pid, and one kernel has a rank but no launch."""
    assert value(of(tmp_path, "ranked_kernel_and_op_without_pid.json"), "SELECT count(*) FROM kernels") == 6
