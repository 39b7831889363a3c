"""`make secrets`: writes the `.env` of docker-compose.yml. Uses only the standard library."""

import base64
import os
import secrets
import sys
from pathlib import Path


def write_env_file(workspace_root: Path, path: Path) -> None:
    """Write the workspace's path and owner, and new secrets, to `path`. Exit if `path` exists."""
    if path.exists():
        sys.exit(f"{path} exists, and the database was set up with its secrets. Edit it instead.")
    if not (workspace_root / "scenefold.toml").is_file():
        sys.exit(f"{workspace_root} is not a workspace. Specify one with WORKSPACE=DIR.")
    password_names = ("ADMIN_PASSWORD", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
    values = {
        "WORKSPACE": workspace_root.resolve(),
        "WORKSPACE_OWNER": f"{os.getuid()}:{os.getgid()}",
        **{name: secrets.token_hex(16) for name in password_names},
        **{name: secrets.token_hex(64) for name in ("JWT_SECRET", "API_SECRET")},
        "FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
    }
    path.touch(mode=0o600, exist_ok=False)
    path.write_text("".join(f"{name}='{value}'\n" for name, value in values.items()), "utf-8")
    print(f"Wrote {path}. Next: `docker compose up -d`; log in as admin with its ADMIN_PASSWORD.")


if __name__ == "__main__":
    write_env_file(*map(Path, sys.argv[1:]))
