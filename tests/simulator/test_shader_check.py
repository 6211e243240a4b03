"""The build's check of the shaders fails on any error or warning, and says where."""

import re

import pytest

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


def check(tmp_path, last_line):
    root = tmp_path / "a product"
    files = {
        root / "kernels/copy.metal": SHADER + last_line,
        root / "kernels/shared/bindings.h": HEADER,
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True)
        path.write_text(text, "utf-8")
    return python("-m", "metalsim.compiler.check", root, *files)


def test_valid_shaders_pass_silently(tmp_path):
    done = check(tmp_path, "")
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
