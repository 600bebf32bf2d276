"""Registers a kernel with `torch.library`, together with its derivatives and its batching rule."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch._functorch import pyfunctorch
from torch._subclasses.functional_tensor import FunctorchFunctionalizeAPI
from torch.autograd import forward_ad

_PLAIN_TYPES = Tensor, torch.nn.Parameter


def is_transform_active() -> bool:
    """Whether a `torch.func` transform or forward-mode differentiation is in progress."""
    return bool(torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0)


def is_plain_tensor(tensor: Tensor) -> bool:
    """Whether ``tensor`` holds data, and is being neither traced nor transformed."""
    if torch.compiler.is_compiling() or is_transform_active():
        return False
    return type(tensor) in _PLAIN_TYPES and not tensor.is_meta


def can_bypass_dispatcher(tensors: Sequence[Tensor]) -> bool:
    """Whether no tracer, mode or tensor subclass would intercept an operator on ``tensors``."""
    if (
        torch.compiler.is_compiling()
        or is_transform_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._len_torch_function_stack()
        or torch._C._get_tracing_state()
    ):
        return False
    for tensor in tensors:
        if type(tensor) not in _PLAIN_TYPES or tensor.is_meta or not torch._C._has_storage(tensor):
            return False
    return True


def _is_differentiated(value: Any) -> bool:
    """Whether ``value`` is a tensor that requires a gradient or has a forward-mode tangent.

    A compiled graph enters a dual level without setting the level that `is_transform_active` reads.
    """
    return isinstance(value, Tensor) and (
        (value.requires_grad and torch.is_grad_enabled())
        or forward_ad.unpack_dual(value, level=0).tangent is not None
    )


class Operator:
    """A subclass with a ``schema`` defines the operator ``torch.ops.qsvd.<name>``.

    All tensor arguments and results have the same leading batch axes, so `vmap` only adds a batch
    axis. `compute_gradients` is written in differentiable operations, so autograd derives the
    higher derivatives from it, and `jvp` derives forward mode by transposing it.

    `torch.library.register_autograd` supports neither `torch.func` nor forward mode, so the
    operator has its own kernels for autograd and for the transforms. They also serve exported and
    traced graphs. In plain eager code, `run` bypasses PyTorch's dispatcher, which takes longer than
    a small factorisation.
    """

    schema: ClassVar[str]
    # The number of leading results that have gradients. Later results are intermediates for the
    # backward pass.
    differentiable_count: ClassVar[int | None] = None
    _name: ClassVar[str]
    _tensor_indices: ClassVar[list[int]]
    _run_kernel: ClassVar[Any]
    _apply_eager: ClassVar[Any]
    _dispatched_function: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        cls._name, parenthesis, signature = cls.schema.partition("(")
        name = f"qsvd::{cls._name}"
        parameters = signature.partition(")")[0].split(", ")
        cls._tensor_indices = [i for i, text in enumerate(parameters) if text.startswith("Tensor")]
        torch.library.define(name, parenthesis + signature, tags=torch.Tag.pt2_compliant_tag)
        cls._run_kernel = torch.compiler.disable(cls.compute)
        torch.library.impl(name, "default", cls._run_kernel)
        torch.library.register_fake(name, cls.allocate_outputs)
        torch.library.impl(name, "Autograd", torch.compiler.disable(cls._apply_autograd))
        transform_kernel = torch.compiler.disable(cls._apply_transform)
        torch.library.impl(name, "FuncTorchDynamicLayerFrontMode", transform_kernel)
        cls._dispatched_function = cls._define_function(
            cls._redispatch, setup_context=cls.setup_context, jvp=cls.jvp, vmap=cls.vmap
        )
        # Call the C++ base class: `Function.apply` adds only the handling of `torch.func`.
        eager_function = cls._define_function(cls._compute_and_save)
        cls._apply_eager = super(torch.autograd.Function, eager_function).apply  # type: ignore[misc]

    @staticmethod
    def compute(*arguments: Any, **_: Any) -> Any:
        """Return new, contiguous tensors on the device of the arguments."""
        raise NotImplementedError

    @staticmethod
    def allocate_outputs(*arguments: Any, **_: Any) -> Any:
        """Return uninitialised tensors like those of `compute`."""
        raise NotImplementedError

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Any) -> Sequence[Any]:
        """Return the tensors and other values that `compute_gradients` receives."""
        return inputs

    @staticmethod
    def compute_gradients(*arguments: Any, **_: Any) -> Sequence[Tensor | None]:
        """Return the gradients in the inputs, in order. Omitted trailing gradients are None.

        The arguments are ``(needs_gradient, *output_gradients, *saved)``, where ``saved`` is from
        `select_saved`, and ``needs_gradient`` has a flag for each input. None stands for a gradient
        of zero, and at least one of ``output_gradients`` is a tensor.
        """
        raise NotImplementedError

    @classmethod
    def run(cls, *arguments: Any) -> Any:
        tensors = [arguments[i] for i in cls._tensor_indices if arguments[i] is not None]
        if not can_bypass_dispatcher(tensors):
            return cls._call_operator(*arguments)
        if torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors):
            return cls._apply_eager(*arguments)
        return cls._run_kernel(*arguments)

    @classmethod
    def _call_operator(cls, *arguments: Any) -> Any:
        return getattr(torch.ops.qsvd, cls._name).default(*arguments)

    @classmethod
    def _define_function(cls, forward: Callable[..., Any], **rules: Callable[..., Any]) -> Any:
        rules.update(forward=forward, backward=cls.backward)
        methods = {name: staticmethod(rule) for name, rule in rules.items()}
        return type(cls.__name__, (torch.autograd.Function,), methods)

    @classmethod
    def _compute_and_save(cls, ctx: Any, *arguments: Any) -> Any:
        output = cls._run_kernel(*arguments)
        cls._save_for_backward(ctx, arguments, output)
        return output

    @classmethod
    def _apply_transform(cls, *arguments: Any) -> Any:
        """Apply the innermost `torch.func` transform."""
        interpreter = pyfunctorch.retrieve_current_functorch_interpreter()
        if not isinstance(interpreter, pyfunctorch.FunctionalizeInterpreter):
            return cls._dispatched_function.apply(*arguments)
        # functionalize does not support autograd.Function.
        transform = FunctorchFunctionalizeAPI(interpreter)
        unwrapped = transform.unwrap_tensors(arguments)
        with transform.redispatch_to_next():
            results = cls._call_operator(*unwrapped)
        return transform.wrap_tensors(results)

    @classmethod
    def _apply_autograd(cls, *arguments: Any) -> Any:
        if is_transform_active() or any(map(_is_differentiated, arguments)):
            return cls._dispatched_function.apply(*arguments)
        return cls._redispatch(*arguments)

    @classmethod
    def _redispatch(cls, *arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return cls._call_operator(*arguments)

    @classmethod
    def _save_for_backward(cls, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        if cls.differentiable_count:
            ctx.mark_non_differentiable(*output[cls.differentiable_count :])
        ctx.set_materialize_grads(False)
        # Tensors must go through `save_for_backward`, so None replaces them in `constants`.
        constants, indices, tensors = list(cls.select_saved(inputs, output)), [], []
        for index, value in enumerate(constants):
            if isinstance(value, Tensor):
                indices.append(index)
                tensors.append(value)
                constants[index] = None
        ctx.constants, ctx.tensor_indices = constants, indices
        ctx.save_for_backward(*tensors)

    @classmethod
    def setup_context(cls, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        """Save for both the backward pass and forward mode."""
        cls._save_for_backward(ctx, inputs, output)
        ctx.save_for_forward(*ctx.to_save)
        outputs = output if isinstance(output, tuple) else (output,)
        ctx.output_specs = [
            (x.shape, x.dtype, x.device) for x in outputs[: cls.differentiable_count]
        ]
        ctx.output_count = len(outputs)

    @classmethod
    def backward(cls, ctx: Any, *output_gradients: Any) -> Any:
        needs_gradient = ctx.needs_input_grad
        output_gradients = output_gradients[: cls.differentiable_count]
        gradients: Sequence[Tensor | None] = ()
        if output_gradients[0] is not None or any(x is not None for x in output_gradients):
            gradients = cls.compute_gradients(needs_gradient, *output_gradients, *_get_saved(ctx))
        return *gradients, *(None,) * (len(needs_gradient) - len(gradients))

    @classmethod
    def jvp(cls, ctx: Any, *tangents: Any) -> Any:
        # Re-enable forward-mode differentiation, which PyTorch disables inside `jvp`. Otherwise a
        # nested jvp would silently return zero.
        with forward_ad._set_fwd_grad_enabled(True):
            results = cls._compute_tangents(ctx, tangents)
        if ctx.output_count == 1:
            return results[0]
        return *results, *(None,) * (ctx.output_count - len(results))

    @classmethod
    def _compute_tangents(cls, ctx: Any, tangents: Sequence[Any]) -> Any:
        """Transpose the linear map from output gradients to input gradients."""
        has_tangent = [tangent is not None for tangent in tangents]
        saved = [
            forward_ad.unpack_dual(value, level=0).primal if isinstance(value, Tensor) else value
            for value in _get_saved(ctx)
        ]

        def compute_inner_product(*output_gradients: Tensor) -> Tensor:
            gradients = cls.compute_gradients(has_tangent, *output_gradients, *saved)
            terms = [
                (gradient * tangent).sum()
                for gradient, tangent in zip(gradients, tangents, strict=False)
                if gradient is not None and tangent is not None
            ]
            return sum(terms, output_gradients[0].new_zeros(()))

        # The map is linear, so any output gradients give the same tangents. Use ones, not zeros,
        # because the checks in `compute_gradients` skip results whose gradient is zero.
        ones = [torch.ones(shape, dtype=t, device=device) for shape, t, device in ctx.output_specs]
        return torch.func.grad(compute_inner_product, tuple(range(len(ones))))(*ones)

    @classmethod
    def vmap(cls, info: Any, in_dims: Sequence[int | None], *arguments: Any) -> Any:
        """Make the mapped axis one more batch axis."""

        def add_batch_axis(value: Any, axis: int | None) -> Any:
            if not isinstance(value, Tensor):
                return value
            if axis is None:
                return value.expand(info.batch_size, *value.shape)
            return value.movedim(axis, 0)

        results = cls._call_operator(*map(add_batch_axis, arguments, in_dims))
        return results, (0,) * len(results) if isinstance(results, tuple) else 0


def _get_saved(ctx: Any) -> list[Any]:
    saved = list(ctx.constants)
    for index, tensor in zip(ctx.tensor_indices, ctx.saved_tensors, strict=True):
        saved[index] = tensor
    return saved
