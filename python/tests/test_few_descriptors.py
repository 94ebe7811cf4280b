"""The library waits for descriptors, and leaves the program some."""

import textwrap

import pytest

PRELUDE = """
    import asyncio, os, resource, sys, time
    import tidegate

    limit, held, *endpoints = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_NOFILE, (int(limit), int(limit)))
    mine = [os.open(os.devnull, os.O_RDONLY) for _ in range(int(held))]

    def open_some(count):
        for descriptor in [os.open(os.devnull, os.O_RDONLY) for _ in range(count)]:
            os.close(descriptor)
"""


@pytest.fixture
def run(run_python):
    return lambda script, *arguments: run_python(
        textwrap.dedent(PRELUDE) + textwrap.dedent(script), *arguments
    )


@pytest.mark.parametrize(("limit", "held"), [(256, 0), (64, 0), (256, 200)])
def test_six_buckets_and_a_disk_leave_the_program_room(run, start_model_store, limit, held):
    stores = [start_model_store("--fault", "effect=delay_reply,delay=50ms") for _ in range(6)]
    script = """
        stores = [tidegate.open("s3://bucket", endpoint=e, client_max_retries=0) for e in endpoints]
        stores.append(tidegate.open("disk", io_threads=64))

        async def there_and_back(store, key):
            await store.put_async(key, key.encode(), if_absent=True)
            assert await store.get_async(key) == key.encode()

        async def main():
            job = asyncio.gather(*(there_and_back(s, str(n)) for n in range(100) for s in stores))
            while not job.done():
                open_some(4)
                await asyncio.sleep(0.002)
            await job

        asyncio.run(main())
        assert not any(limit.throttles or limit.errors for limit in tidegate.metrics().limits)
    """
    run(script, limit, held, *(store.endpoint for store in stores))


def test_idle_connections_are_given_back(run, start_model_store):
    script = """
        store = tidegate.open("s3://bucket", endpoint=endpoints[0])

        async def main():
            await asyncio.gather(*(store.put_async(str(n), b"") for n in range(300)))

        asyncio.run(main())
        while len(os.listdir("/proc/self/fd")) > 20:
            time.sleep(0.05)
        assert store.get("0") == b""
    """
    run(script, 64, 0, start_model_store("--fault", "effect=delay_reply,delay=50ms").endpoint)


def test_more_open_writers_than_descriptors(run):
    script = """
        import fcntl, glob

        store = tidegate.open("disk", part_size="128KiB")
        writers = [store.open_writer(str(n)) for n in range(100)]
        for writer in writers * 2:
            writer.write(b"x" * 270_000)
        while len(staged := glob.glob("disk/.tidegate-*")) < len(writers):
            time.sleep(0.01)
        open_some(4)
        for path in staged:
            with open(path) as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
            sys.exit(f"{path} looks abandoned")
        for writer in writers:
            writer.close()
        assert all(store.get(str(n)) == b"x" * 540_000 for n in range(100))
    """
    run(script, 64, 0)


def test_a_call_waits_while_the_program_holds_every_descriptor(run):
    script = """
        store = tidegate.open("disk")

        async def main():
            await store.put_async("a", b"a")
            try:
                while True:
                    mine.append(os.open(os.devnull, os.O_RDONLY))
            except OSError:
                await asyncio.sleep(0.01)
            waiting = asyncio.ensure_future(store.get_async("a"))
            try:
                await store.get_async("a", timeout=0.1)
            except tidegate.TimedOutError:
                os.close(mine.pop())
            assert await waiting == b"a"

        asyncio.run(main())
    """
    run(script, 64, 0)


def test_waiting_for_a_connection_spends_no_time_budget(run, start_model_store):
    script = """
        store = tidegate.open("s3://bucket", endpoint=endpoints[0], client_retry_timeout=2)

        async def main():
            await asyncio.gather(*(store.put_async(str(n), b"") for n in range(80)))

        asyncio.run(main())
    """
    run(script, 64, 42, start_model_store("--fault", "effect=delay_reply,delay=50ms").endpoint)
