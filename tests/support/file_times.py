"""A file's times come from a coarse clock, so a file written now may seem a little older."""

import os
import tempfile
import time


def wait_for_the_file_clock():
    """Return once every new write gets a later time than the moment of this call."""
    now = time.time()
    with tempfile.TemporaryFile() as probe:
        while os.fstat(probe.fileno()).st_ctime <= now:
            os.utime(probe.fileno())
