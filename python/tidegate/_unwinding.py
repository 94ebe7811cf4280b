"""Whether a `close` comes from a `with` block that an exception is ending.

Text wrappers, compressors, `fsspec.open` and pandas all leave their blocks with a plain `close`.
The exception being handled does not tell, since an `except` clause has one too, and a `close`
there is meant as written. The line does: to leave a block, Python goes back up to its `with`,
whereas `except` and `finally` stand below the line that raised.
"""

import sys
import traceback


def exception_ending_a_block(handled_at_opening: BaseException | None) -> BaseException | None:
    """A file that was opened while an exception was being handled is no victim of that one."""
    exception = sys.exception()
    if exception is None or exception is handled_at_opening:
        return None
    # A frame that has raised it again is there twice, and the first is the later.
    raised_at = dict(reversed(list(traceback.walk_tb(exception.__traceback__))))
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame in raised_at and (line or 0) <= (raised_at[frame] or 0):
            return exception
    return None
