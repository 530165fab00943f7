"""Keep compiled programs between processes."""

import jax

from capsjax.files import cache_folder


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent cache, unless the user has already pointed it somewhere."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
