"""The build's check of the shaders fails on any error or warning, and says where."""

import re

import pytest

from metalsim.compiler import check as shader_check
from metalsim.compiler import clang
from programs import python

HEADER = """#pragma once
#include <metal_stdlib>
enum Binding { kInput, kOutput, kAlias = kOutput };
"""
SHADER = """#pragma once
#include "kernels/shared/bindings.h"
template <typename T>
[[kernel]] void copy(device T* a [[buffer(kInput)]], device T* b [[buffer(kOutput)]]) {
  threadgroup T staged[2];
  if constexpr (sizeof(T) == 4) *b = staged[0] = *a;
}
"""


def check(tmp_path, last_line, *kernels):
    root = tmp_path / "a product"
    files = {
        root / "kernels/copy.metal": SHADER + last_line,
        root / "kernels/shared/bindings.h": HEADER,
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    names = tmp_path / "names"
    names.write_text("".join(f"{name}\n" for name in kernels))
    return python("-m", "metalsim.compiler.check", root, names, *files)


def test_valid_shaders_pass_silently(tmp_path):
    done = check(tmp_path, "", "copy<int>")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('static_assert(kOutput == 2, "add a case");', "add a case"),
        ("int f() { return 1 }", "expected ';'"),
        (
            "template <int N> void f(Binding b) { switch (b) { case kInput:; } }",
            "'kOutput' not handled in switch",
        ),
        ("double f();", "'double' is not supported"),
        ('#include "kernels/missing.metal"', "file not found"),
        ("// \N{DEGREE SIGN}", "not ASCII"),
        ("kernel void f(device int* a [[buffer(kTypo)]]) {}", "undeclared identifier"),
        (
            "template <typename T> kernel void f("
            "device T* a [[buffer(kOutput)]], device T* b [[buffer(kAlias)]]) {}",
            "have the same index",
        ),
    ],
)
def test_an_error_names_its_file_and_line(tmp_path, line, message):
    done = check(tmp_path, line)
    assert done.returncode == 1
    assert re.search(r"kernels/copy\.metal:8\b", done.stderr)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("*a = T::missing;", "no member named 'missing'"),
        ("T named = {}; *a = (a ? make<T>() : named);", "incompatible operand types"),
    ],
)
def test_an_error_that_only_an_instance_of_a_kernel_has(tmp_path, body, message):
    line = (
        "struct Pair { int a, b; }; template <typename T> T make(); "
        "template <typename T> kernel void f(device int* out [[buffer(0)]]) "
        f"{{ T value; thread T* a = &value; {body} }}"
    )
    assert check(tmp_path, line).returncode == 0
    done = check(tmp_path, line, "f<Pair>")
    assert done.returncode == 1
    assert re.search(rf"kernels/copy\.metal:8\b.*{message}", done.stderr)


def test_a_compiler_that_ignores_address_spaces_fails_the_check(monkeypatch):
    monkeypatch.setattr(clang, "OPENCL", clang.LANGUAGE)
    with pytest.raises(clang.CompileError, match="accepts the control"):
        shader_check.check_address_spaces("")
