# yaml-language-server: $schema=../../schemas/manifest.schema.json
# A multi-tenant property CRM. It is off unless XQ_MCP_ENABLED is true; then XQ_MCP_URL,
# XQ_MCP_OPEN_KEY and XQ_MCP_SCOPE_CODE are required.
apiVersion: toolgate/v1
kind: Upstream
name: xiaoqu
enabled: ${XQ_MCP_ENABLED:-false}
transport: streamable-http
url: ${XQ_MCP_URL}
timeout: ${XQ_MCP_TIMEOUT_SECONDS:-10}s
auth:
  # The token endpoint is not published. Its path, its body and the two paths into its reply are
  # assumptions: adapt them to your deployment.
  type: ensure
  url: /open/token/ensure
  scope: ${XQ_MCP_SCOPE_CODE}
  headers:
    X-Open-Key: ${secret:XQ_MCP_OPEN_KEY}
  body:
    scopeCode: ${auth.scope}
    mobile: ${profile.mobile?}
    email: ${profile.email?}
  tokenPath: $.data.token
  expiresInPath: $.data.expiresIn
