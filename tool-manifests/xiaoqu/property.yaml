# yaml-language-server: $schema=../../schemas/manifest.schema.json
# Which properties a caller sees, and which of their fields. Both property tools use this view.
# The names of the members are assumptions: adapt them to your deployment.
apiVersion: toolgate/v1
kind: View
name: property
rows:
  where:
    tenantId: ${caller.tenant}
  anyOf:
    - requires: {dataScopes: [property:all]}
    - requires: {dataScopes: [property:store]}
      where: {store: "${profile.stores}"}
    - where: {listedBy: "${caller.user}"}
projection:
  - $['id','title','community','district','price','area','rooms','status','note']
  - $.owner.name
  - path: $.owner.mobile
    mask: last4
    unmaskFor: {capabilities: [pii.read]}
  - path: $.floorPrice
    requires: {capabilities: [pricing.read]}
