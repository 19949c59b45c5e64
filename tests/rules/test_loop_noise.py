"""Two runs that fail alike compare as equal, and runs that make progress do not."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.rules.loops import without_noise

JEST = """\
 FAIL  src/price.test.js{slow}
  price
    ✓ adds the tax{passed}
    ✕ rounds to cents ({ms} ms)

  ● price > rounds to cents
    Expected: 1.01
    Received: {got}
      at Object.toBe (src/price.test.js:12:27)

Tests:       1 failed, 1 passed, 2 total
Time:        {s} s{estimate}
"""
CARGO = """\
    Finished `test` profile [unoptimized + debuginfo] target(s) in {s}s
     Running unittests src/lib.rs (target/debug/deps/price-3f9a1c77d2b04e55)
{order}
thread 'tests::rounds' ({thread}) panicked at src/lib.rs:14:9:
  left: {got}
 right: 1.01
test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; finished in {s}s
"""
GO = """\
2031/05/04 {clock} opening the price list
--- FAIL: TestRounds ({s}s)
    price_test.go:12: got {got} from ({address}), want 1.01
goroutine {thread} [running]:
FAIL\texample.test/shop/price\t{s}s
ok  \texample.test/shop/tax\t{tax}
"""
LINES = ["test tests::adds ... ok", "test tests::rounds ... FAILED"]
FIRST = {"slow": " (5.2 s)", "passed": " (2 ms)", "ms": 14, "s": 12.51, "estimate": "", "got": 1}
FIRST |= {"order": "\n".join(LINES), "thread": 7, "clock": "09:59:58", "tax": "0.004s"}
FIRST |= {"address": "0xc000012345"}
SECOND = {"slow": "", "passed": "", "ms": 3, "s": 0.4, "estimate": ", estimated 13 s", "got": 1}
SECOND |= {"order": "\n".join(LINES[::-1]), "thread": 18, "clock": "10:00:07", "tax": "(cached)"}
SECOND |= {"address": "0xc0000a6f00"}


@pytest.mark.parametrize("form", [JEST, CARGO, GO], ids=["jest", "cargo", "go"])
def test_the_same_failure_is_equal_and_another_is_not(form):
    first = without_noise(form.format(**FIRST))
    assert without_noise(form.format(**SECOND)) == first
    assert without_noise(form.format(**SECOND | {"got": 1.1})) != first


def test_two_failing_runs_of_pytest_are_equal(tmp_path):
    test = "import time\ndef test_it(tmp_path):\n  time.sleep({})\n  assert object() == tmp_path"
    outputs = []
    for seconds in ("0.0", "0.2"):
        Path(tmp_path, "seconds").write_text(seconds)
        Path(tmp_path, "test_it.py").write_text(test.format("float(open('seconds').read())"))
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TMPDIR": str(tmp_path)}
        command = [sys.executable, "-m", "pytest", "test_it.py"]
        run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        outputs.append(run.stdout)
    assert ("1 failed in" in outputs[0], outputs[0] != outputs[1]) == (True, True)
    assert without_noise(outputs[0]) == without_noise(outputs[1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("== 1 failed in 59.90s ==", "=== 1 failed in 61.20s (0:01:01) ==="),
        ("real\t0m0.003s", "real\t1m2.950s"),
        ("2031-05-04T09:59:58.123Z refused", "2031-05-04T10:00:01.9Z refused"),
        ("Ran 3 tests in 0.001s", "Ran 3 tests in 1.250s"),
        ("Finished in 1 minute 2.5 seconds", "Finished in 0.4 seconds"),
        ("# duration_ms 45.12\n  duration_ms: 1.2", "# duration_ms 51.3\n  duration_ms: 0.97"),
        ("Time: 00:00.012, Memory: 6.00 MB", "Time: 00:01.340, Memory: 6.00 MB"),
        ("Finished in 0.01s, 912.4 runs/s", "Finished in 0.02s, 455.1 runs/s"),
        (
            "/_logs/2031-05-04T09_59_58_123Z-debug-0.log",
            "/_logs/2031-05-04T10_00_01_9Z-debug-0.log",
        ),
        ("No such file: '/tmp/tmpab12_d3x/a'", "No such file: '/tmp/tmpzz90qq11/a'"),
        ("/tmp/go-build123/b001/a.test", "/tmp/go-build98765/b001/a.test"),
        ("(node:412) Warning: pid 413 exited", "(node:977) Warning: pid 980 exited"),
        ("but was:<Cart@1b6d3586>", "but was:<Cart@4554617c>"),
        ("<Mock id='140211'>", "<Mock id='139877'>"),
    ],
)
def test_times_and_addresses_are_no_change(one, other):
    assert without_noise(one) == without_noise(other)


@pytest.mark.parametrize(
    "form",
    [
        *("{} of 500 done in 3.1s", "{}/500", "{}%", "{} steps", "{} seeds", "{} MB", "{}M rows"),
        *("10:15:02 attempt {}", "lib.rs:10:{}", "({})", "{} messages", "build-{}s3", "{} hosts"),
    ],
)
@given(st.integers(0, 10**6))
def test_a_counter_that_advances_is_a_change(form, count):
    assert without_noise(form.format(count)) != without_noise(form.format(count + 1))
