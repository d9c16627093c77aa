"""The action under which each route's requests are recorded. A test holds it to the routes.

The file system reports its own operations. For its routes, these actions count only where a request
ends before it gets that far.
"""

_API = "/api/v1"
_LINK = f"{_API}/links/{{secret}}"

REFUSALS_ONLY = "access"
"""For routes that show nobody's files or secrets, and change nothing."""
UNKNOWN = "other"

# Drives poll and probe without end, and renew their locks.
_DRIVE = {
    "GET /{path}": REFUSALS_ONLY,
    "PUT /{path}": "file.write",
    "MKCOL /{path}": "folder.create",
    "DELETE /{path}": "file.delete",
    "COPY /{path}": "item.copy",
    "MOVE /{path}": "item.move",
    "PROPFIND /{path}": REFUSALS_ONLY,
    "PROPPATCH /{path}": "file.change",
    "LOCK /{path}": REFUSALS_ONLY,
    "UNLOCK /{path}": "item.unlock",
}
_ROUTES = {
    "/dav": _DRIVE,
    "/remote.php": _DRIVE,
    "/{bucket}": {
        f"{method} /{{key}}": REFUSALS_ONLY for method in ("GET", "PUT", "POST", "DELETE")
    },
    "/ocs/v{version}.php": {
        "GET /cloud/capabilities": REFUSALS_ONLY,
        "GET /cloud/user": REFUSALS_ONLY,
        "GET /cloud/users/{name}": REFUSALS_ONLY,
        "DELETE /core/apppassword": "token.revoke",
    },
    "/index.php": {
        "GET /204": REFUSALS_ONLY,
        "POST /login/v2": "token.create",
        "GET /login/v2/flow/{ticket}": REFUSALS_ONLY,
        "POST /login/v2/poll": "token.create",
    },
    _API: {
        "PUT /files/{path}": "file.write",
        "POST /folders/{path}": "file.write",
        "POST /folders": "file.write",
        "GET /files/{path}": "file.read",
        "PATCH /files/{path}": "file.change",
        "DELETE /files/{path}": "file.delete",
        "GET /folders/{path}": "folder.list",
        "GET /folders": "folder.list",
        "GET /items/{path}": "folder.list",
        "GET /search": "folder.search",
        "GET /archives/{path}": "folder.read",
        "GET /archives": "folder.read",
        "PUT /folders/{path}": "folder.create",
        "DELETE /folders/{path}": "folder.delete",
        "POST /move": "item.move",
        "POST /copy": "item.copy",
        "DELETE /locks/{path}": "item.unlock",
        "GET /versions/{path}": "version.list",
        "POST /versions/{path}": "version.restore",
        "DELETE /versions/{path}": "version.delete",
        "POST /grants": "grant.create",
        "GET /grants": REFUSALS_ONLY,
        "DELETE /grants/{grant_id}": "grant.revoke",
        "GET /colleagues": REFUSALS_ONLY,
        "GET /changes": "change.list",
        "GET /trash": "trash.list",
        "POST /trash/{item_id}/restore": "trash.restore",
        "DELETE /trash/{item_id}": "trash.purge",
        "DELETE /trash": "trash.empty",
        "OPTIONS /uploads": REFUSALS_ONLY,
        "GET /uploads": "upload.list",
        "POST /uploads": "upload.begin",
        "POST /uploads/": "upload.begin",
        "GET /uploads/{upload_id}": "upload.check",
        "PATCH /uploads/{upload_id}": "upload.append",
        "DELETE /uploads/{upload_id}": "upload.cancel",
        "POST /shares": "share.create",
        "GET /shares": "share.list",
        "DELETE /shares/{share_id}": "share.revoke",
        "POST /setup": "account.setup",
        "POST /session": "session.begin",
        "DELETE /session": "session.end",
        "DELETE /sessions/{session_id}": "session.end",
        "GET /sessions": REFUSALS_ONLY,
        "GET /tokens": REFUSALS_ONLY,
        "POST /tokens": "token.create",
        "DELETE /tokens/{token_id}": "token.revoke",
        "GET /s3-keys": REFUSALS_ONLY,
        "POST /s3-keys": "token.create",
        "DELETE /s3-keys/{key_id}": "token.revoke",
        "GET /device-logins/{ticket}": REFUSALS_ONLY,
        "POST /device-logins/{ticket}": "token.approve",
        "GET /account": REFUSALS_ONLY,
        "PUT /account/password": "account.password",
        "POST /account/revoke-access": "account.revoke",
        "POST /accounts/{name}/revoke-access": "account.revoke",
        "POST /account/totp": "totp.begin",
        "POST /account/totp/confirm": "totp.enable",
        "POST /account/totp/disable": "totp.disable",
        "POST /account/recovery-codes": "totp.codes",
        "GET /accounts": "account.list",
        "POST /accounts": "account.create",
        "PATCH /accounts/{name}": "account.change",
        "DELETE /accounts/{name}": "account.delete",
        "GET /teams": REFUSALS_ONLY,
        "POST /teams": "team.create",
        "PATCH /teams/{team}": "team.change",
        "DELETE /teams/{team}": "team.delete",
        "PUT /teams/{team}/members/{name}": "member.set",
        "DELETE /teams/{team}/members/{name}": "member.remove",
        "GET /spaces": REFUSALS_ONLY,
        "GET /usage": REFUSALS_ONLY,
        "GET /devices": REFUSALS_ONLY,
        "GET /audit": "audit.read",
        "GET /audit/export": "audit.export",
    },
    _LINK: {
        "GET ": "link.open",
        "POST /unlock": "link.unlock",
        "GET /folders/{path}": "link.list",
        "GET /folders": "link.list",
        "GET /download": "link.read",
        "GET /download/{path}": "link.read",
        "PUT /files/{path}": "link.write",
        "OPTIONS /uploads": REFUSALS_ONLY,
        "POST /uploads": "link.upload",
        "POST /uploads/": "link.upload",
        "GET /uploads/{upload_id}": "link.upload",
        "PATCH /uploads/{upload_id}": "link.upload",
        "DELETE /uploads/{upload_id}": "link.upload",
    },
    "": {
        "GET /": REFUSALS_ONLY,
        "OPTIONS /": REFUSALS_ONLY,
        "GET /status.php": REFUSALS_ONLY,
        "GET /setup": REFUSALS_ONLY,
        "GET /s/{secret}": REFUSALS_ONLY,
        "GET /reference": REFUSALS_ONLY,
        "GET /openapi.json": REFUSALS_ONLY,
        "GET /healthz": REFUSALS_ONLY,
        "GET /readyz": REFUSALS_ONLY,
        "GET /metrics": REFUSALS_ONLY,
    },
}

ACTIONS = {
    (method, prefix + rest): action
    for prefix, routes in _ROUTES.items()
    for route, action in routes.items()
    for method, _, rest in [route.partition(" ")]
}
