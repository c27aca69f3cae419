"""The simulator itself, through PyTorch. It runs on a simulated H100, and starts others."""

import ctypes
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

BLOCK_SUMS = """
extern "C" __global__ void kernel(const float* rows, float* sums, int width) {
    __shared__ float ofWarp[32];
    float sum = 0;
    for (int column = threadIdx.x; column < width; column += blockDim.x) sum += rows[blockIdx.x * width + column];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) ofWarp[threadIdx.x / 32] = sum;
    BARRIER;
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < blockDim.x / 32; ++warp) sum += ofWarp[warp];
        sums[blockIdx.x] = sum;
    }
}
"""


def counts():
    """Launches, copies and waits."""
    figures = (ctypes.c_int64 * 3)()
    ctypes.CDLL(None).simulatedCounts(figures)
    return torch.tensor(list(figures))


def load_kernel(source, capability=90):
    """The driver's status, and the function."""
    folder = Path(torch.__file__).parents[1] / "nvidia/cu13/lib"
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    nvrtc, driver = ctypes.CDLL(str(folder / "libnvrtc.so.13")), ctypes.CDLL("libcuda.so.1")
    program, size, module, function = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_void_p(), ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"test.cu", 0, None, None)
    option = ctypes.c_char_p(f"--gpu-architecture=sm_{capability}".encode())
    assert nvrtc.nvrtcCompileProgram(program, 1, ctypes.byref(option)) == 0
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    code = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetCUBIN(program, code)
    status = driver.cuModuleLoadData(ctypes.byref(module), code)
    return status or driver.cuModuleGetFunction(ctypes.byref(function), module, b"kernel"), function


def block_sums(rows, barrier="__syncthreads()"):
    sums = torch.empty(len(rows), device="cuda")
    values = [ctypes.c_void_p(rows.data_ptr()), ctypes.c_void_p(sums.data_ptr()), ctypes.c_int(rows.shape[1])]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, values))
    _, function = load_kernel(BLOCK_SUMS.replace("BARRIER", barrier))
    assert (
        ctypes.CDLL("libcuda.so.1").cuLaunchKernel(function, len(rows), 1, 1, 96, 1, 1, 0, None, arguments, None) == 0
    )
    return sums.cpu()


def run_elsewhere(code, *options):
    """In a process with these options, and this file's functions. Without options it shares this machine."""
    launcher = [os.environ["HEADROOM_SIMULATOR"], *options] if options else []
    program = f"from test_simulator import *\n{textwrap.dedent(code)}"
    words = [*launcher, sys.executable, "-c", program]
    return subprocess.run(words, cwd=Path(__file__).parent, capture_output=True, text=True, check=False)


def gap(actual, expected):
    return float((actual.detach().cpu().double() - expected.detach()).abs().max() / expected.detach().abs().max())


def with_gradients(function, inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    output = function(*inputs)
    slope = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
    return [output, *torch.autograd.grad(output, inputs, slope)]


OPERATORS = {
    "linear": (lambda x, w, b: F.gelu(F.linear(x, w, b)), [(7, 16), (24, 16), (24,)]),
    "layer norm": (lambda x, w, b: F.layer_norm(x.t(), [7], w, b), [(7, 16), (7,), (7,)]),
    "convolution": (lambda x, w, b: F.conv1d(x, w, b, 2, 1, groups=2), [(3, 4, 21), (6, 2, 3), (6,)]),
    "attention": (F.scaled_dot_product_attention, [(2, 3, 9, 16)] * 3),
    "attention with a bias": (F.scaled_dot_product_attention, [(2, 3, 16, 8)] * 3 + [(2, 3, 16, 16)]),
    "a size that depends on values": (lambda x: x[torch.arange(8, device=x.device) % 3 == 0], [(8, 5)]),
}


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize(("kind", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 3e-3), (torch.bfloat16, 2e-2)])
def test_operators_and_their_gradients_match_fp64(name, kind, tolerance):
    function, shapes = OPERATORS[name]
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator).to(kind) for shape in shapes]
    expected = with_gradients(function, [each.double() for each in inputs])
    for actual, own in zip(with_gradients(function, [each.cuda() for each in inputs]), expected, strict=True):
        assert actual.is_cuda and actual.dtype == kind and gap(actual, own) <= tolerance


@pytest.mark.parametrize("kind", [torch.float32, torch.float16])
def test_dropout_follows_the_gpus_generator_in_both_passes(kind):
    query, key, value = torch.randn(3, 2, 2, 24, 16, generator=torch.Generator().manual_seed(0)).to("cuda", kind)
    value.requires_grad_()

    def draw():
        return F.scaled_dot_product_attention(query, key, value, dropout_p=0.5), F.dropout(query)

    on_cpu = torch.get_rng_state()
    torch.cuda.manual_seed(1)
    first, second = draw(), draw()
    torch.cuda.manual_seed(1)
    assert all(map(torch.equal, first, draw())) and not any(map(torch.equal, first, second))
    assert torch.equal(on_cpu, torch.get_rng_state())
    # The output is linear in the values, so with the same mask their gradient gives its square again.
    (slope,) = torch.autograd.grad(first[0], value, first[0])
    assert (slope.float() * value).sum().item() == pytest.approx(first[0].float().square().sum().item(), rel=2e-3)


def test_libtorchs_own_checks_run():
    with pytest.raises(RuntimeError, match="same dtype"):
        torch.ones(2, 2, device="cuda") @ torch.ones(2, 2, device="cuda").half()
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="cuda") + torch.ones(2)


def test_what_is_not_yet_written_is_nan():
    assert torch.empty(1000, device="cuda").isnan().all()
    on_host = torch.ones(1000, device="cuda").to("cpu", non_blocking=True)
    arrival = torch.cuda.current_stream().record_event()
    assert not arrival.query() and on_host.isnan().all()
    arrival.synchronize()
    assert on_host.eq(1).all()


def test_launches_copies_and_waits_are_counted():
    square = torch.ones(8, 8, device="cuda")
    square @ square
    before = counts()
    assert (square @ square).t().relu()[0, 0].item() == 8
    assert (counts() - before).tolist() == [2, 1, 1]


def test_a_kernel_runs_from_its_source_with_barriers_and_shuffles():
    rows = torch.randn(5, 333, generator=torch.Generator().manual_seed(0))
    assert gap(block_sums(rows.cuda()), rows.double().sum(1)) <= 1e-6
    assert load_kernel(BLOCK_SUMS.replace("BARRIER", ""), 86)[0] == 209  # CUDA_ERROR_NO_BINARY_FOR_GPU


def test_a_race_shows_in_one_of_the_two_thread_orders():
    racing = "block_sums(torch.arange(288.0, device='cuda').view(3, 96), barrier='').tolist()"
    right = torch.arange(288.0).view(3, 96).sum(1).tolist()
    assert eval(racing) != right
    assert run_elsewhere(f"print({racing})", "--reverse-threads").stdout.strip() == str(right)


def test_a_host_pointer_in_a_kernel_ends_cuda():
    done = run_elsewhere("block_sums(torch.ones(3, 96))")
    assert done.returncode == 1 and "an illegal memory access was encountered" in done.stderr


def test_processes_share_the_gpus_memory_until_they_end():
    before = torch.cuda.mem_get_info()[0]
    seen = int(run_elsewhere("print(torch.cuda.mem_get_info()[0])").stdout)
    assert before - seen == 614 * 2**20 and torch.cuda.mem_get_info()[0] == before


def test_another_gpu_with_a_thief_and_no_values():
    code = """
        print(torch.cuda.device_count(), torch.cuda.get_device_name(1), torch.cuda.get_device_capability(1))
        print(torch.ones(1, device="cuda").item(), torch.ones(2**26, device="cuda").sum().item())
        torch.empty(2**30, device="cuda")
    """
    done = run_elsewhere(code, "--gpu", "t4", "--count", "2", "--values-up-to", "100", "--thief", "1,1000")
    assert done.stdout.splitlines() == ["2 Simulated T4 16 GB (7, 5)", "1.0 0.0"]
    assert "CUDA out of memory. Tried to allocate 4.00 GiB" in done.stderr
