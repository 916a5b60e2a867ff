# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Identity
issuers:
  - userinfo:
      url: ${JEECG_URL}/sys/user/getUserInfo
      header: X-Access-Token
    claims:
      tenant: $.result.userInfo.loginTenantId
      user: $.result.userInfo.id
      roles: staff               # a literal: everyone who is signed in
      profile:
        username: $.result.userInfo.username
        orgCode: $.result.userInfo.orgCode
roles:
  staff: {capabilities: [directory.read], dataScopes: [user:read, record:read, record:department]}
