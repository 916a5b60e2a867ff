# The tools that the conformance suite's server scenarios ask for by name.
apiVersion: toolgate/v1
kind: Tool
name: test_simple_text
description: Answer in prose.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
target: {upstream: crm, tool: greeting}
projection: text
---
apiVersion: toolgate/v1
kind: Tool
name: test_error_handling
description: Always fail.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
target: {upstream: crm, tool: broken}
projection: text
---
apiVersion: toolgate/v1
kind: Tool
name: json_schema_2020_12_tool
description: Take arguments in JSON Schema 2020-12.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
parameters:
  $schema: https://json-schema.org/draft/2020-12/schema
  type: object
  $defs:
    address:
      type: object
      properties:
        postcode: {type: string}
  properties:
    address: {$ref: "#/$defs/address"}
  additionalProperties: false
target: {upstream: crm, tool: greeting}
projection: text
