"""Finding, loading and linking of the compiled libraries."""

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest
import torch

from fscal import ops
from fscal.ops._digest import source_digest
from fscal.ops._library import find_library, native

PACKAGE = Path(ops.__file__).parents[1]
needs_binutils = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("objdump"), reason="needs objdump"
)


def python(script, folder=PACKAGE.parent, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def objdump(*arguments):
    return subprocess.run(["objdump", *arguments], capture_output=True, text=True, check=True).stdout


def test_import_is_light_and_obeys_the_environment():
    slowest = ops.build_info().instruction_sets[-1]
    result = python(
        "import sys, fscal.ops as o; print(o.build_info().instruction_set, *sys.modules)", FSCAL_ISA=slowest
    )
    chosen, *modules = result.stdout.split()
    assert chosen == slowest
    assert not {"av", "timm", "cv2", "torchvision", "torch._dynamo"} & set(modules)


def test_unknown_instruction_set_lists_the_choices():
    with pytest.raises(ValueError, match=ops.build_info().instruction_sets[-1]):
        native.use_instruction_set("mmx")


def test_checkout_takes_an_installed_library_only_while_it_is_current(tmp_path, monkeypatch):
    sources, package = tmp_path / "checkout/csrc", tmp_path / "checkout/fscal"
    installed = tmp_path / "site/fscal" / f"_C{EXTENSION_SUFFIXES[0]}"
    for folder in (sources, package, installed.parent):
        folder.mkdir(parents=True)
    (sources / "stamp.cpp").write_text("first")
    installed.write_text(f"code {source_digest(sources)} code")
    (package / installed.name).write_text("built in place from older sources")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert find_library("_C", package) == installed
    (sources / "stamp.cpp").write_text("second")
    assert find_library("_C", package) is None


def test_broken_library_says_what_to_do(tmp_path):
    shutil.copytree(PACKAGE / "ops", tmp_path / "fscal/ops")
    (tmp_path / "fscal/__init__.py").touch()
    (tmp_path / "fscal" / f"_C{EXTENSION_SUFFIXES[0]}").write_text("not a library")
    assert "pip install ." in python("import fscal.ops", tmp_path).stderr.splitlines()[-1]


@needs_binutils
@pytest.mark.parametrize("name", ["_C", "_C_cuda"])
def test_only_the_stable_abi_is_linked(name):
    if not (library := find_library(name)):
        pytest.skip("built without CUDA")
    imported = [line for line in objdump("-TC", library).splitlines() if "*UND*" in line]
    assert any("aoti_torch_empty_strided" in line for line in imported)
    assert not [line for line in imported if re.search(r"\b(c10|at|torch)::", line)]


@needs_binutils
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several instruction sets")
def test_new_instructions_stay_in_their_own_kernels():
    """An inline function shared between the copies could otherwise crash an older CPU."""
    functions = re.findall(
        r"^\w+ <(\S+)>:\n(.*?)\n\n", objdump("-d", "--no-show-raw-insn", find_library("_C")), re.M | re.S
    )
    with_avx = [name for name, code in functions if "\tv" in code]
    assert with_avx
    assert not [name for name in with_avx if not re.search("4avx2|6avx512", name)]
    assert not [name for name, code in functions if "%zmm" in code and "6avx512" not in name]


def test_cuda_kernels_are_registered_or_the_reason_is_given():
    problem = ops.build_info().cuda_problem
    assert (problem is None) == bool(torch.version.cuda and find_library("_C_cuda"))
    assert torch._C._dispatch_has_kernel_for_dispatch_key("fscal::roi_pool", "CUDA")
    if problem:
        keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
        with pytest.raises(RuntimeError, match=re.escape(problem)):
            torch.ops.fscal.roi_pool.default.redispatch(keys, torch.ones(1, 1, 1), torch.zeros(1, 3), 1)
