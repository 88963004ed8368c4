"""The launches of probes.cu. A name is the kernel's, then what tells its launches apart."""

from numpy.random import Generator

from .case import U32, Launch, Timed

TIMED: Timed = {}
Shape = tuple[int, tuple[int, ...]]
WARP: Shape = (1, (32,))
SM: Shape = (1, (1024,))
FULL: Shape = (132 * 8, (256,))


def add(kernel: str, blocks: int | None, block: tuple[int, ...], k: int, words: int, sizes: list[int]) -> None:
    """Each size is a number of turns, or of blocks if `blocks` is None."""

    def launch(rng: Generator, n: int) -> Launch:
        turns = 1 if blocks is None else n
        return Launch((blocks or n,), block, {"x": rng.integers(0, 2**31, words, U32), "n": turns, "k": k})

    shape = "x".join(map(str, block))
    TIMED[f"{kernel} {blocks or 'n'}*{shape} k={k}"] = (launch, sizes)


def turns(kernel: str, shape: Shape, sizes: list[int], ks: tuple[int, ...] = (1,), words: int = 1 << 20) -> None:
    for k in ks:
        add(kernel, *shape, k, words, sizes)


for block in [(32,), (128,), (256,), (512,), (1024,), (16, 16), (8, 8)]:
    add("nothing", None, block, 1, 1, [1, 1056, 16896])
for block in [(32,), (256,), (1024,)]:
    add("code_128", None, block, 1, 1, [1, 132, 4224])
add("store_once", None, (256,), 1, 1 << 20, [1, 132, 1056])
for block in [(32,), (256,)]:
    for k in (10, 20):
        add("turnover", None, block, k, 1, [5280, 15840])
turns("code_128", WARP, [0, 1, 2])

for chain in [
    *("float", "double", "integer", "multiply", "wide", "select", "special", "convert", "count"),
    *("divide", "root", "divide_double", "root_double", "quotient", "quotient_fixed"),
    *("shuffle", "vote", "call"),
]:
    turns(f"chain_{chain}", WARP, [20, 120], (3,))
    turns(f"chain_{chain}", SM, [20, 120], (3,))

for shape in (WARP, SM):
    turns("bare_loop", shape, [200, 1200])
    turns("skips", shape, [20, 120], (0, 16, 32))
    turns("fences", shape, [10, 60])
for shape in (WARP, (1, (128,)), (1, (256,)), SM, FULL):
    turns("barriers", shape, [20, 120])

ONE: Shape = (1, (1,))
turns("chase", ONE, [1, 50, 250], (0, 8, 32))
turns("chase_l2", ONE, [512, 1536], (32,))
for lanes in (2, 4, 8, 16, 32):
    turns("chase_each", (1, (lanes,)), [50, 250], (32, 1056), 9 << 20)
for kernel in ("chase_each", "chase_and_store"):
    for blocks, threads in [(132, 32), (132, 256), (264, 256), (528, 256), (1056, 256)]:
        turns(kernel, (blocks, (threads,)), [20, 100], (1,), 100 * blocks * threads)
    for blocks in (264, 528, 1056):
        turns(kernel, (blocks, (256,)), [10, 50], (4,), 200 * blocks * 256)
turns("hit_after_miss", (1, (64,)), [50, 250], (0, 1))
turns("chase_stored", ONE, [50, 250], (0, 32))
for kernel in ("reload_same", "reload_beside"):
    turns(kernel, WARP, [50, 250], (1, 2, 16))
turns("chase_shared", WARP, [20, 120], (0,))
turns("chase_atomic", ONE, [50, 250])

for kernel in ("read_words", "write_words", "update_words"):
    add(kernel, None, (256,), 1, 1 << 24, [132, 1056, 8192, 65536])
    for k in (2, 8, 16, 32):
        add(kernel, None, (256,), k, k << 20, [512, 4096])
add("update_quads", None, (256,), 1, 1 << 26, [1056, 8192, 65536])
for kernel in ("read_stream", "write_stream"):
    turns(kernel, FULL, [1, 4, 16], words=36 << 20)
    turns(kernel, FULL, [1, 2], (8, 16), 72 << 20)
    turns(kernel, SM, [8, 64])
for kernel in ("read_l2", "write_l2"):
    turns(kernel, FULL, [4, 12], (1, 8, 32))
    turns(kernel, SM, [20, 60], (1, 8, 32))
turns("read_l1", SM, [20, 120], (0, 1, 2, 8, 9, 32, 33, 128, 512))
turns("read_l1_quads", SM, [20, 120], (0, 1, 8))
turns("read_shared_words", SM, [20, 120], (0, 1, 2, 32))
turns("read_shared_pairs", SM, [20, 120], (0, 1))
turns("read_shared_quads", SM, [20, 120], (0, 1))
for kernel in ("slide_bytes", "slide_halves", "slide_words"):
    turns(kernel, SM, [20, 120], (0, 1))
turns("read_constant", SM, [20, 120], (0, 1))

SOME: Shape = (132, (256,))
turns("add_one_lane", SOME, [8, 40], (1, 2, 16, 1056))
turns("add_uniform", SOME, [8, 40])
turns("add_words", SOME, [2, 10], (0, 1, 8, 32))
turns("add_floats", SOME, [2, 10], (0, 1))
turns("add_own", FULL, [4, 20], (1, 8, 32))
turns("add_scattered", SOME, [8, 40], (64, 1024, 65536))
for kernel in ("count_shared", "add_shared_words", "add_shared_floats"):
    turns(kernel, (1, (256,)), [8, 40], (0, 1, 32))
turns("add_own_floats", (1, (256,)), [8, 40], (1, 4, 32))
