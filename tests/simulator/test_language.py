"""The simulator's compiler rejects what Metal 3.1 lacks, and says where."""

import re
from pathlib import Path

import mlx.core as mx
import probe
import pytest

from metalsim.compiler import clang, language

SHUFFLE = "no matching function for call to 'simd_shuffle'"
NO_SPACE = r"<stdin>:\d+: the pointer or reference in '.*' has no address space"

WRONG_BODIES = {
    "64-bit atomics": [
        ("atomic_load_explicit((device atomic<ulong>*)words, RELAXED);", "only 32-bit"),
        ("atomic_fetch_add_explicit((device ulong*)words, 1ul, RELAXED);", "no match"),
        ("__atomic_fetch_add((device ulong*)words, 1, 0);", "not part of Metal"),
    ],
    "atomics that some GPU lacks": [
        (
            "atomic_load_explicit((threadgroup atomic<float>*)shared, RELAXED);",
            "only 32-bit integers",
        ),
        (
            "atomic_fetch_max_explicit((device atomic<float>*)words, 1.f, RELAXED);",
            "invalid operands",
        ),
    ],
    "memory orders": [
        ("atomic_load_explicit(atomics, memory_order_acquire);", "undeclared"),
        ("atomic_store_explicit(atomics, 1u, memory_order_seq_cst);", "undeclared"),
        ("atomic_load_explicit(atomics, memory_order(1));", "must be relaxed"),
    ],
    "strong compare-exchange": [
        (
            "atomic_compare_exchange_strong_explicit("
            "atomics, &tid, 1u, RELAXED, RELAXED);",
            "undeclared identifier 'atomic_compare_exchange_strong_explicit'",
        ),
    ],
    "SIMD arguments": [
        ("simd_sum(ulong(tid));", "no matching function for call to 'simd_sum'"),
        ("simd_shuffle(long(tid), 0);", SHUFFLE),
        ("simd_shuffle(tid == 0, 0);", SHUFFLE),
        ("simd_shuffle(tid, 0, 0);", SHUFFLE),
        ("simd_shuffle_xor(1.f, 1);", "takes integers"),
    ],
    "types": [
        ("words[0] = double(tid);", r"<stdin>:12: 'double' is not supported"),
        ("words[0] = (unsigned long long)tid;", "'long long' is not supported"),
        ("words[0] = tid * 3ull;", "'3ull' is not supported"),
        ("as_type<device uint*>(ulong(0));", "scalars and vectors"),
    ],
    "no address space": [
        ("uint* p = &tid; *p = 1;", NO_SPACE),
        ("const uint& r = tid; words[r] = 1;", NO_SPACE),
        ("thread uint *p = &tid, **q = &p; **q = 1;", NO_SPACE),
        ("words[0] = *reinterpret_cast<int*>(&tid);", NO_SPACE),
    ],
    "wrong address space": [
        ("thread uint* p = words; *p = 1;", "cannot initialize"),
        ("device uint& r = shared[0]; r = 1;", "changes address space"),
        ("*(device uint*)shared = 1;", "cannot change a pointer's address space"),
        ("*(thread uint*)words = 1;", "cannot change a pointer's address space"),
    ],
    "standard library": [
        ("words[0] = std::max(1, 2);", "standard library"),
        ("words[0] = __builtin_popcount(tid);", "not part of Metal"),
        ("words[0] = metalsim_lane();", "not part of Metal"),
    ],
    "reserved words": [
        (f"uint {word} = 1; words[0] = {word};", f"'{word}' is a reserved word")
        for word in (
            *("kernel", "vertex", "fragment", "half"),
            *("device", "constant", "thread", "threadgroup"),
        )
    ],
    "not ASCII": [("// \N{DEGREE SIGN}", "not ASCII")],
    "missing from Metal": [
        ("goto end; end:;", "'goto' is not supported"),
        ("new uint;", "'new' is not supported"),
        ("words[0] = noexcept(tid);", "noexcept operator"),
        ("static uint count; words[0] = ++count;", "cannot be static"),
        ("uint list[tid]; list[0] = 1; words[0] = list[0];", "variable length"),
    ],
    "newer than Metal 3.1": [
        ("words[0] = [] { return 1; }();", "lambda needs Metal 3.2"),
        ("uint ab[] = {1, 2}; auto [a, b] = ab; words[a] = b;", r"C\+\+17"),
        ("if (uint a = words[0]; a) words[1] = a;", r"C\+\+17"),
        ("struct S { uint a; } s = {.a = 1}; words[0] = s.a;", r"C\+\+20"),
        ("atomic_thread_fence(mem_flags::mem_device, RELAXED);", "undeclared"),
    ],
}

WRONG_DECLARATIONS = [
    ("#include <cstdint>", "'cstdint' file not found"),
    ('extern "C" int rand(); int f() { return rand(); }', "never defined"),
    ("template <typename T> void f(T* p) {}", NO_SPACE),
    ("struct S { uint* p; };", NO_SPACE),
    ("typedef uint& Reference;", NO_SPACE),
    ("uint* f();", NO_SPACE),
    ("uint f(uint thread) { return thread + 1; }", "'thread' is a reserved word"),
    ("constexpr uint kSize = 4;", "must be in the constant address space"),
    ("struct S { static constexpr int n = 1; };", "must be in the constant address"),
    ("struct A {}; struct B : A {};", "derived classes"),
    ("struct A { virtual void f() {} };", "'virtual' is not supported"),
    ("template <typename... T> int f(T... t) { return (t + ...); }", r"C\+\+17"),
]

WRONG_ARGUMENTS = [
    ("uint* p [[buffer(1)]]", "no matching function for call to 'space_of'"),
    ("threadgroup uint* p [[buffer(1)]]", "does not suit the address space"),
    ("device uint* p [[buffer(31)]]", "Metal binds 31 buffers"),
    ("device uint* p [[buffer(0)]]", "have the same index"),
    ("ulong p [[thread_index_in_simdgroup]]", "does not suit the type"),
    ("uint2 p [[thread_position_in_grid]]", "same number of components"),
]


def rejected(message):
    return pytest.raises(RuntimeError, match=rf"(?s)library probe_\w+\n.*{message}")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        pytest.param(*case, id=f"{rule}-{number}")
        for rule, cases in WRONG_BODIES.items()
        for number, case in enumerate(cases)
    ],
)
def test_wrong_statements(body, message):
    with rejected(message):
        probe.set_kernel(body)


@pytest.mark.parametrize(("declaration", "message"), WRONG_DECLARATIONS)
def test_wrong_declarations(declaration, message):
    with rejected(message):
        probe.set_kernel("", before=declaration)


@pytest.mark.parametrize(("argument", "message"), WRONG_ARGUMENTS)
def test_wrong_arguments(argument, message):
    with rejected(message):
        probe.set_kernel("", argument)


BINDINGS = "enum Binding { kWords, kExtra, kAlias = kExtra, kTooHigh = 31 };"


@pytest.mark.parametrize("index", ["kExtra", "Binding::kExtra", "kWords + 1"])
def test_an_enumerator_can_name_a_buffer(index):
    assert probe.copy_from_buffer_1([7], index, before=BINDINGS) == [7]


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        (["kWords"], "have the same index"),
        (["kExtra", "kExtra"], "have the same index"),
        (["kExtra", "kAlias"], "have the same index"),
        (["kTooHigh"], "Metal binds 31 buffers"),
        (["kMissing"], "undeclared identifier 'kMissing'"),
    ],
)
def test_wrong_buffer_names(indices, message):
    arguments = [f"device uint* p{n} [[buffer({i})]]" for n, i in enumerate(indices)]
    with rejected(message):
        probe.set_kernel("", *arguments, before=BINDINGS)


def test_valid_forms_of_the_same_constructs_compile():
    before = """
    constant uint kTable[] = {5, 6, 7, 8};
    template <int N> struct Grid {
      static constexpr constant int kCells = N * N;
      uint cells[N * N];
      Grid(const thread Grid&) = delete;
      thread uint& first() thread { return cells[0]; }
    };
    template <typename Pointer> void bump(Pointer p) { ++*p; }
    static_assert(sizeof(1.0) == 4, "a literal is a float, never a double");
    """
    body = """
    uint value = kTable[tid];
    thread uint* pointers[1] = {};
    if constexpr (Grid<2>::kCells == 4) bump(&value);
    words[tid] = pointers[0] ? 0 : value & (tid * 100 | 15);
    """
    assert probe.run(body, before=before, threads=4) == [6, 7, 8, 9]


# The names in the simulator's library that MLX's own kernels do not use, each with its
# section of the Metal Shading Language Specification.
NAMES_FROM_SPECIFICATION = {
    "uchar": "2.1",
    "float3": "2.2",
    "half3": "2.2",
    "half4": "2.2",
    "int3": "2.2",
    "packed_uint4": "2.2.3",
    "atomic_float": "2.6",
    "atomic_int": "2.6",
    "atomic_uint": "2.6",
    "clz": "6.4",
    "ctz": "6.4",
    "popcount": "6.4",
    "simd_and": "6.10.2",
    "simd_ballot": "6.10.2",
    "simd_or": "6.10.2",
    "simd_vote": "6.10.2",
    "vote_t": "6.10.2",
    "memory_order": "6.16.1",
    "atomic_exchange_explicit": "6.16.4",
    "atomic_fetch_sub_explicit": "6.16.4",
    "atomic_fetch_xor_explicit": "6.16.4",
}


DECLARED_NAME = re.compile(
    r"(?!\w*(?:Parm|ParmVar|Spec)Decl)\w+Decl \S+ <[^<].*?> \S+ "
    r"(?:(?:referenced|used|constexpr|class|struct) )*(\w+)"
)


def library_names():
    source = "#include <metal_stdlib>"
    yield from re.findall(r"#define ([^_]\w*)", clang.preprocess(source, "-dM"))
    yield from (header.name for header in (clang.SHADER / "include").iterdir())
    for node in language.source_nodes(clang.syntax_tree(clang.preprocess(source))):
        # A shader that says "metalsim" is rejected, so those names are out of reach.
        hidden = any(re.search(r"^\w+Stmt| metalsim$", row) for row in node.ancestors)
        if not hidden and (name := DECLARED_NAME.match(node.text)):
            yield name[1]


def test_the_library_has_only_names_that_metal_has():
    names = {name for name in library_names() if not re.match(r"metalsim|__", name)}
    kernels = Path(mx.__file__).parent / "include/mlx/backend/metal/kernels"
    text = "".join(path.read_text("utf-8") for path in kernels.rglob("*.h"))
    used_by_mlx = set(re.findall(r"\w+", re.sub("//.*", "", text)))
    assert {"simd_sum", "uint2", "NAN", "mem_device", "quiet_NaN"} <= names
    assert names - used_by_mlx == set(NAMES_FROM_SPECIFICATION)
