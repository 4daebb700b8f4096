"""Builds fscal._C, and fscal._C_cuda wherever nvcc is found, with ninja on torch's stable ABI."""

import os
import platform
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import ninja
import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path(__file__).resolve().parent / "csrc"
TORCH = Path(find_spec("torch").origin).parent
COMMON = ["-std=c++17", "-O3", f"-I{SOURCES}"]
STABLE_ABI = ["-DTORCH_TARGET_VERSION=0x020a000000000000", "-isystem", str(TORCH / "include")]
# No contraction into fused multiply-adds: every device must round thresholds alike.
HOST = ["-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno"]
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
ON_ARM = platform.machine() in ("aarch64", "arm64")
INSTRUCTION_SETS = {"neon": []} if ON_ARM else {"baseline": [], "avx2": AVX2, "avx512": AVX512}
# A binary serves all later GPUs of its major version. PTX serves the rest, if the driver is as new as nvcc.
DEFAULT_ARCHITECTURES = ["7.5", "8.0", "9.0+PTX", "10.0", "12.0"]


def find_nvcc() -> str | None:
    if os.environ.get("FSCAL_CUDA") == "0":
        return None
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    in_home, on_path = shutil.which("nvcc", path=home / "bin"), shutil.which("nvcc")
    return (in_home or on_path) if "CUDA_HOME" in os.environ else (on_path or in_home)


def architecture_flags(nvcc: str) -> list[str]:
    flags, chosen = [], re.findall(r"[^;,\s]+", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
    known = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split()
    for name in chosen or DEFAULT_ARCHITECTURES:
        match = re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", name)
        if not match:
            sys.exit(f"TORCH_CUDA_ARCH_LIST: write {name!r} as a number, such as 8.6 or 9.0+PTX")
        number = match[1] + match[2]
        if not chosen and f"sm_{number}" not in known:
            continue
        flags.append(f"-gencode=arch=compute_{number},code=sm_{number}")
        if match[3]:
            flags.append(f"-gencode=arch=compute_{number},code=compute_{number}")
    return flags


NVCC = find_nvcc()
CXX = shlex.split(os.environ.get("CXX", "c++"))


class NinjaBuild(build_ext):
    def build_extensions(self) -> None:
        folder = Path(self.build_temp).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "build.ninja").open("w") as file:
            self.plan = ninja.Writer(file)
            self.plan.rule("compile", "$line -MD -MF $out.d -c $in -o $out", depfile="$out.d", deps="gcc")
            self.plan.rule("link", "$line -shared $in -o $out $libraries")
            self.write_plan()
        program = shutil.which("ninja") or Path(ninja.BIN_DIR) / "ninja"
        jobs = ["-j", os.environ["MAX_JOBS"]] if "MAX_JOBS" in os.environ else []
        subprocess.run([program, "-C", folder, *jobs], check=True)
        for extension in self.extensions:
            target = Path(self.get_ext_fullpath(extension.name))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / f"{extension.name}.so", target)
        if not NVCC:  # or one left by an earlier build would be packed
            Path(self.get_ext_fullpath("fscal._C_cuda")).unlink(missing_ok=True)

    def compile(self, source: str, command: list[str], name: str = "") -> str:
        output = f"{name or Path(source).stem}.o"
        self.plan.build(output, "compile", str(SOURCES / source), variables={"line": quoted(command)})
        return output

    def link(self, name: str, command: list[str], objects: list[str], libraries: list[str]) -> None:
        line = {"line": quoted(command), "libraries": quoted([f"-L{TORCH / 'lib'}", *libraries])}
        self.plan.build(f"{name}.so", "link", objects, variables=line)

    def write_plan(self) -> None:
        digest = runpy.run_path(str(SOURCES.parent / "fscal/ops/_digest.py"))["source_digest"](SOURCES)
        cxx = [*CXX, *COMMON, *HOST]
        python = [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]
        library_cxx = [*cxx, *python, *STABLE_ABI, "-O2"]
        stamp = self.compile("stamp.cpp", [*cxx, f'-DFSCAL_SOURCE_DIGEST="{digest}"'])
        objects = [
            stamp,
            self.compile("module.cpp", [*cxx, *python, "-O1"]),
            self.compile("torch/cpu_library.cpp", library_cxx),
            self.compile("cpu/runtime.cpp", cxx),
            self.compile("cpu/instruction_sets.cpp", cxx),
        ]
        # Oldest first: of two copies of an inline function, the linker keeps the first.
        for name, flags in INSTRUCTION_SETS.items():
            objects.append(self.compile("cpu/kernels.cpp", [*cxx, f"-DFSCAL_ISA={name}", *flags], name))
        undefined = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
        self.link("fscal._C", CXX + undefined, objects, ["-ltorch_cpu"])
        if NVCC:
            nvcc = [
                NVCC,
                *COMMON,
                "--fmad=false",
                "--extended-lambda",
                f"-Xcompiler={','.join(HOST)}",
                *architecture_flags(NVCC),
            ]
            objects = [self.compile(f"cuda/{path.name}", nvcc) for path in sorted(SOURCES.glob("cuda/*.cu"))]
            library = self.compile("torch/cuda_library.cpp", [*library_cxx, "-DUSE_CUDA"])
            # libtorch brings in the CUDA half of whichever torch loads this library.
            libraries = ["-Xlinker=--no-as-needed", "-ltorch", "-ltorch_cpu"]
            self.link("fscal._C_cuda", [NVCC], [stamp, library, *objects], libraries)


def quoted(command: list[str]) -> str:
    return ninja.escape(shlex.join(command))


names = ["fscal._C", "fscal._C_cuda"] if NVCC else ["fscal._C"]
setup(ext_modules=[Extension(name, sources=[]) for name in names], cmdclass={"build_ext": NinjaBuild})
