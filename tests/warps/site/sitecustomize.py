"""Python runs this at start-up. It hooks the emulator in when numba-cuda is first imported."""

import sys
from importlib.util import find_spec


class _HookOnImport:
    def find_spec(self, name, path, target=None):
        if name != "numba.cuda.dispatcher":
            return None
        sys.meta_path.remove(self)
        spec = find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_hook(module):
            from tests.warps.hook import install

            execute(module)
            install(module)

        spec.loader.exec_module = execute_and_hook
        return spec


sys.meta_path.insert(0, _HookOnImport())
sys.modules["rmm"] = None  # Where it is installed, it would ask the driver for real memory.
