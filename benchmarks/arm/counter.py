"""Counts the instructions of an emulated program, and lets that program read the count.

Run as a script, this builds a plugin for qemu 7.2 in user mode. The plugin adds up each block
that runs, and answers the guest's `getpriority(-1, fd)`, a call that no program makes, by writing
the total to that file.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_PLUGIN = """
@qemu_plugin_version = global i32 1
@total = internal global i64 0

declare i64 @qemu_plugin_tb_n_insns(ptr)
declare void @qemu_plugin_register_vcpu_tb_exec_inline(ptr, i32, ptr, i64)
declare void @qemu_plugin_register_vcpu_tb_trans_cb(i64, ptr)
declare void @qemu_plugin_register_vcpu_syscall_cb(i64, ptr)
declare i64 @pwrite(i32, ptr, i64, i64)

define internal void @translated(i64 %plugin, ptr %block) {
  %length = call i64 @qemu_plugin_tb_n_insns(ptr %block)
  call void @qemu_plugin_register_vcpu_tb_exec_inline(ptr %block, i32 0, ptr @total, i64 %length)
  ret void
}

define internal void @called(i64 %plugin, i32 %core, i64 %number, i32 %which, i32 %file) {
  %is_getpriority = icmp eq i64 %number, 141
  %is_ours = icmp eq i32 %which, -1
  %asked = and i1 %is_getpriority, %is_ours
  br i1 %asked, label %answer, label %done
answer:
  call i64 @pwrite(i32 %file, ptr @total, i64 8, i64 0)
  br label %done
done:
  ret void
}

define i32 @qemu_plugin_install(i64 %plugin) {
  call void @qemu_plugin_register_vcpu_tb_trans_cb(i64 %plugin, ptr @translated)
  call void @qemu_plugin_register_vcpu_syscall_cb(i64 %plugin, ptr @called)
  ret i32 0
}
"""


def instructions(work: Callable[[], object]) -> int:
    """What `work` takes when warm. Only under `emulate`, and only on one thread."""
    with os.fdopen(os.memfd_create("count"), "rb") as file:

        def so_far() -> int:
            with suppress(OSError):
                os.getpriority(-1, file.fileno())
            if not (answer := os.pread(file.fileno(), 8, 0)):
                raise SystemExit("Instructions are counted only under benchmarks/arm/emulate.")
            return int.from_bytes(answer, "little")

        work()
        start = so_far()
        work()
        return so_far() - start


def build(path: Path) -> None:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(
        reloc="pic", codemodel="small"
    )
    code = path.with_suffix(".o")
    code.write_bytes(machine.emit_object(binding.parse_assembly(_PLUGIN)))
    subprocess.run(["ld", "-shared", "-z", "noexecstack", code, "-o", path], check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
