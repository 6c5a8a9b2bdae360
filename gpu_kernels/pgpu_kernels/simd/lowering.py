"""Register Numba builtins, whose calls are replaced by LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, Signature, builtin_registry, signature
from numba.extending import lower_builtin

# Numba and llvmlite have no type annotations.
type NumbaType = Any
type Context = Any  # A Numba target context.
type Value = Any  # An LLVM value.
# The result type followed by the parameter types, or None if the arguments are not supported.
type InferredTypes = tuple[NumbaType, ...] | None
type Typer = Callable[..., InferredTypes]


def define_builtin(
    target: str, function: Callable[..., object], typer: Typer, emit: Callable[..., Value]
) -> None:
    """Lower each call of `function` on `target`, "cpu" or "cuda", by `emit(builder, *arguments)`.

    `typer` receives the argument types, and each argument is cast to the parameter type that it
    returns. An array is passed as its data pointer.
    """

    def lower(context: Context, builder: ir.IRBuilder, call: Signature, values: list) -> Value:
        def convert(value: Value, from_type: NumbaType, to_type: NumbaType) -> Value:
            if isinstance(from_type, types.Array):
                return context.make_array(from_type)(context, builder, value).data
            return context.cast(builder, value, from_type, to_type)

        result_type, *parameter_types = typer(*call.args) or ()
        result = emit(builder, *map(convert, values, call.args, parameter_types))
        return context.get_dummy_value() if result_type == types.none else result

    class Template(AbstractTemplate):
        key, metadata = function, {"target": target}

        def generic(self, arguments: list[NumbaType], keywords: object) -> Signature | None:
            argument_types = list(map(types.unliteral, arguments))
            inferred = typer(*argument_types)
            return inferred and signature(inferred[0], *argument_types)

        def get_impl_key(self, call: Signature) -> Callable[..., Value]:
            return lower

    builtin_registry.register_global(function, types.Function(Template))
    lower_builtin(lower, types.VarArg(types.Any))(lower)


def call_intrinsic(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: Value) -> Value:
    """Emit a call of the LLVM intrinsic `llvm.{name}`, whose return type is `result`."""
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, arguments)


def emit_ptx(builder: ir.IRBuilder, instruction: str, constraints: str, *operands: Value) -> Value:
    """Emit one inline PTX `instruction`. Its result has the type of the last operand."""
    function_type = ir.FunctionType(operands[-1].type, [operand.type for operand in operands])
    return builder.asm(function_type, instruction, constraints, operands, side_effect=False)
