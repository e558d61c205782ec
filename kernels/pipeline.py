"""Numba's CPU compiler, without the work that a kernel does not need. It takes half the time.

Numba optimises each function, turns it into machine code, links it into its caller and starts
again there. Only a kernel's code ever runs, so here it alone is optimised, with all that it calls.
"""

from functools import partial, wraps
from typing import Any

from numba.core import codegen, compiler, imputils, ir, lowering, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass

# For closures, `with`, unrolling, array expressions and freeing memory, of which kernels have none.
_NEEDLESS = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
)


class _Lower(lowering.Lower):
    def init(self) -> None:
        """Arguments stay off the stack: LLVM is slow to take a large tuple back off it."""
        super().init()
        for assignment in self.blocks[self.firstblk].find_insts(ir.Assign):
            if len(self.func_ir._definitions[assignment.target.name]) == 1:
                self._singly_assigned_vars.add(assignment.target.name)


class _WholeArguments:
    """Numba passes each member of each array of a tuple by itself: hundreds for a market."""

    def __init__(self, context: Any, kinds: Any) -> None:
        self.argument_types = tuple(map(context.get_value_type, kinds))

    def as_arguments(self, builder: Any, values: Any) -> tuple[Any, ...]:
        return tuple(values)

    def assign_names(self, values: Any, names: Any) -> None:
        pass


def _passing_whole(context: Any) -> Any:
    return context.subtarget(get_arg_packer=partial(_WholeArguments, context))


class _LowerWithWholeArguments(_Lower):
    def setup_function(self, description: Any) -> None:
        usual = self.context
        self.context = _passing_whole(usual)
        super().setup_function(description)
        self.context = usual  # for its own calls to Numba's functions

    def extract_function_arguments(self) -> None:
        self.fnargs = self.call_conv.get_arguments(self.function)


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _SharedLibrary(_Library):
    """Code that is only ever linked into a kernel, and only then joined to what it calls."""

    _final_module: Any

    def finalize(self) -> None:
        self.own_module, self._finalized = self._final_module, True

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            ours, others = [self], {}
            for caller in ours:
                for callee in caller._linking_libraries:
                    if not isinstance(callee, _SharedLibrary):
                        others[callee] = callee._get_module_for_linking()
                    elif callee not in ours:
                        ours.append(callee)
            self._final_module = self.own_module.clone()
            # Numba's own go last, as only what is called by then is taken from them.
            for module in [*(each.own_module for each in ours[1:]), *others.values()]:
                self._final_module.link_in(module, preserve=True)
        return super()._get_module_for_linking()


class _KernelLibrary(_Library):
    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":  # It unpacks Python's arguments, which is long and runs once.
            for function in module.functions:
                if function.blocks:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerKernel(typed_passes.NativeLowering):
    _name, lowering_class = "lower_kernel", _Lower

    def run_pass(self, state: Any) -> Any:
        state.library = _KernelLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().run_pass(state)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerShared(typed_passes.NativeLowering):
    _name, lowering_class = "lower_shared", _LowerWithWholeArguments

    def run_pass(self, state: Any) -> Any:
        state.library = _SharedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        # Numba files the code under its entry point. Any new built-in will do, as none is called.
        entry_point = bytearray().clear
        state.cr = state.cr._replace(cfunc=entry_point)
        call = imputils.user_function(state.cr.fndesc, [state.library])
        whole = _passing_whole(state.targetctx)
        call_whole = wraps(call)(lambda context, *site: call(whole, *site))
        state.targetctx._defns[entry_point].append(call_whole, call.signature)
        return True


class KernelPipeline(compiler.CompilerBase):
    lowering: type = _LowerKernel

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        if not self.state.flags.nrt:  # A caller that counts references needs all of Numba.
            pipeline.passes = [
                (self.lowering if step is typed_passes.NativeLowering else step, description)
                for step, description in pipeline.passes
                if step not in _NEEDLESS
            ]
            pipeline.finalize()
        return [pipeline]


class SharedPipeline(KernelPipeline):
    lowering = _LowerShared
