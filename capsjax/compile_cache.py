"""Keep compiled programs between commands. Only the command line turns this on."""

import glob
import re
import warnings
from contextlib import suppress
from typing import Any

from capsjax.files import cache_folder

_TROUBLE = r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent cache, unless the user has already pointed it somewhere."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder, show = cache_folder("compiled"), warnings.showwarning
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    def heal_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        # JAX compiles a damaged entry again, but stores the result only if the entry is gone.
        if not (trouble := re.match(_TROUBLE, str(message))):
            return show(message, *details, **more)
        for entry in folder.glob(f"{glob.escape(trouble[2])}-*"):
            with suppress(OSError):
                entry.unlink()
        return None

    warnings.filterwarnings("always", _TROUBLE)
    warnings.showwarning = heal_or_show
