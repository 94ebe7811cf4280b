"""A conflict check may block, and may use the library."""

import pytest

from test_gate_and_log import NEW_TABLE, add

PRELUDE = f"""
        import asyncio, threading, tidegate
        from concurrent.futures import ThreadPoolExecutor

        def make_log(name):
            log = tidegate.CommitLog(name, io_threads=1)
            log.append({NEW_TABLE})
            log.append({add("first")})
            return log

        ADD = {add("second")}
"""

AT_ONCE = {
    "threads": """
        with ThreadPoolExecutor(len(logs)) as pool:
            results = list(pool.map(lambda log: log.append(ADD, **options(log)), logs))
    """,
    "asyncio": """
        async def main():
            return await asyncio.gather(*(log.append_async(ADD, **options(log)) for log in logs))

        results = asyncio.run(main())
    """,
}


@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.parametrize("form", AT_ONCE)
def test_forty_checks_read_their_logs_at_once(run_python, form, timeout):
    script = f"""
        logs = [make_log(str(n)) for n in range(40)]

        def options(log):
            def check(version, actions):
                assert log.read(version).decode() == actions

            return dict(read_version=0, check=check, timeout={timeout})
    """
    ending = "\n        print({result.version for result in results})"
    assert run_python(PRELUDE + script + AT_ONCE[form] + ending) == "{2}\n"


@pytest.mark.parametrize(
    "call",
    [
        "log.append(ADD, **options, timeout=0.2)",
        "asyncio.run(log.append_async(ADD, **options, timeout=0.2))",
        "asyncio.run(asyncio.wait_for(log.append_async(ADD, **options, timeout=600), 0.2))",
    ],
)
def test_a_check_that_never_ends_holds_up_neither_a_timeout_nor_the_exit(run_python, call):
    script = f"""
        log = make_log("table")
        options = dict(read_version=0, check=lambda *_: threading.Event().wait())
        try:
            {call}
        except TimeoutError:
            print(log.append(ADD).version)
    """
    assert run_python(PRELUDE + script) == "2\n"


def test_with_no_timeout_a_check_runs_on_the_callers_thread(run_python):
    script = """
        def check(*_):
            print(threading.current_thread().name)

        make_log("a").append(ADD, read_version=0, check=check)
        asyncio.run(make_log("b").append_async(ADD, read_version=0, check=check))
    """
    assert run_python(PRELUDE + script) == "MainThread\nMainThread\n"
