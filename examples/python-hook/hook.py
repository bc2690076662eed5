#!/usr/bin/env python3
"""Publishes each post of a Blog as a ConfigMap. Reads one request, and prints one reply."""

import html
import json
import sys
from typing import Any

Json = dict[str, Any]


def page(blog: Json, slug: str, text: str) -> Json:
    title = html.escape(blog["spec"]["title"])
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": f"{blog['metadata']['name']}-{slug}"},
        "data": {"index.html": f"<h1>{title}</h1><p>{html.escape(text)}</p>"},
    }


def sync(blog: Json, pages: Json) -> Json:
    """Lists every child that should exist, and reports on those that do."""
    posts = blog["spec"].get("posts", {})
    return {
        "children": [page(blog, slug, text) for slug, text in posts.items()],
        "status": {"published": len(pages)},
    }


def finalize(pages: Json) -> Json:
    """Asks for no children, and lets the Blog go once it has none."""
    print(f"unpublishing {len(pages)} pages", file=sys.stderr)  # goes to the shard's log
    return {"children": [], "finalized": not pages}


def main() -> None:
    request = json.load(sys.stdin.buffer)
    pages = request["children"]["ConfigMap.v1"]
    reply = finalize(pages) if request["finalizing"] else sync(request["parent"], pages)
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
