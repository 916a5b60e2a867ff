# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Upstream
name: time
transport: stdio
command: [mcp-server-time]
session: shared                  # nothing varies by caller, so one process serves everybody
timeout: 30s                     # the first call waits for Python to start
---
apiVersion: toolgate/v1
kind: Tool
name: time.convert
description: Convert a time of today from one IANA time zone to another.
readOnly: true
requires: {capabilities: [time.read], dataScopes: [public]}
parameters:
  type: object
  properties:
    time: {type: string, pattern: "^([01][0-9]|2[0-3]):[0-5][0-9]$"}
    from: {type: string, default: UTC}
    to: {type: string, description: "A zone such as Asia/Tokyo."}
  required: [time, to]
target:
  upstream: time
  tool: convert_time
  arguments:
    source_timezone: ${args.from}
    target_timezone: ${args.to}
result: {errors: show}           # its errors hold no data, and name the zone that is wrong
projection:
  - $.target.datetime
  - $.time_difference
