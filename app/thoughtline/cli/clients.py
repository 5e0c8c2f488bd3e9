import shlex


def local_url(host: str, port: int) -> str:
    reachable = "localhost" if host in ("0.0.0.0", "::") else host
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"


def claude_code_command(url: str, token: str) -> str:
    return (
        f"claude mcp add --transport http sequential-thinking {shlex.quote(url)} "
        f'--header "Authorization: Bearer {token}"'
    )
