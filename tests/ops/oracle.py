import torch


def assert_same_function(actual_fn, expected_fn, *shapes, device="cpu", atol=2e-5):
    """Compare `actual_fn` in float32 with `expected_fn` in float64: values and gradients."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape) for shape in shapes]
    results = []
    for function, conversion in (
        (actual_fn, {"device": device}),
        (expected_fn, {"dtype": torch.float64}),
    ):
        leaves = [x.to(**conversion, copy=True).requires_grad_() for x in inputs]
        out = function(*leaves).double().cpu()
        direction = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
        grads = torch.autograd.grad((out * direction).sum(), leaves)
        results.append([out, *(grad.double().cpu() for grad in grads)])
    torch.testing.assert_close(*results, atol=atol, rtol=1e-5)
