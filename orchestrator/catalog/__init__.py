"""Facts that age, as TOML with typed loaders."""
