# yaml-language-server: $schema=../schemas/manifest.schema.json
# What no xiaoqu tool may return, whatever its own manifest says.
apiVersion: toolgate/v1
kind: Policy
name: company
tools: ["xiaoqu.*"]
neverReturn: [password, idCard, doorCode, "*secret*"]
forbid: [subtree, anyKey, text, showErrors]
scrub:
  find: [phone, email, card, cn-id]
  unmaskFor: {capabilities: [pii.read]}
