"""One recording: decoding it, preparing it, and sketching it to find its copies."""
