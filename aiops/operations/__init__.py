"""Running an installation: preparing it, backups, keys and retention."""
