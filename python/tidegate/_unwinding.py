"""Whether a `close` comes from a `with` block that an exception is ending.

Text wrappers, compressors, `fsspec.open` and pandas all leave their blocks with a plain `close`.
The exception being handled does not tell, since an `except` clause has one too, and a `close`
there is meant as written. The line does: to leave a block, Python goes back up to its `with`,
whereas `except` and `finally` stand below the line that raised.
"""

import logging
import sys
import traceback


def exception_ending_a_block(
    name: str, handled_at_opening: BaseException | None
) -> BaseException | None:
    """Also warns that the file `name` is given up, since the exception may yet be swallowed.

    A file that was opened while an exception was being handled is no victim of that one.
    """
    exception = sys.exception()
    if exception is None or exception is handled_at_opening:
        return None
    # A frame that has raised it again is there twice, and the first is the later.
    raised_at = dict(reversed(list(traceback.walk_tb(exception.__traceback__))))
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame in raised_at and (line or 0) <= (raised_at[frame] or 0):
            message = "%r is not published: it was closed while %s ended a block"
            logging.getLogger("tidegate").warning(message, name, type(exception).__name__)
            return exception
    return None
