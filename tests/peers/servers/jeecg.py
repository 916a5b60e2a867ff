"""A stand-in for JeecgBoot: its envelope, headers, paging and error codes, over sample rows."""

from fnmatch import fnmatchcase

from flask import Flask, g, request


def user(number, tenant, realname):
    return {
        "id": f"170000000000000000{number}",
        "username": f"u{number}",
        "realname": realname,
        "phone": f"1380000000{number}",
        "birthday": "1990-01-01",
        "loginTenantId": tenant,
        "orgCode": "A01A01",
    }


USERS = [user(1, 1000, "张三"), user(2, 1000, "李四"), user(3, 2000, "王五"), user(4, 2000, "赵六")]
LOGINS = {f"login-{each['username']}": each for each in USERS}
RECORDS = [
    {"id": "1", "name": "本人的记录", "createBy": "u1", "sysOrgCode": "A01A02", "salaryMoney": 1},
    {"id": "2", "name": "同部门的记录", "createBy": "u2", "sysOrgCode": "A01A01", "salaryMoney": 2},
    {"id": "3", "name": "别处的记录", "createBy": "u5", "sysOrgCode": "A01A02", "salaryMoney": 3},
]
app = Flask(__name__)


def envelope(code, message="", result=None):
    success = code in (0, 200)
    return {"success": success, "message": message, "code": code, "result": result, "timestamp": 0}


@app.before_request
def authenticate():
    g.user = LOGINS.get(request.headers.get("X-Access-Token"))
    return None if g.user else (envelope(401, "token expired"), 401)


@app.get("/jeecg-boot/sys/user/getUserInfo")
def user_info():
    return envelope(200, result={"userInfo": g.user})


@app.get("/jeecg-boot/sys/user/list")
def user_list():
    tenant = request.headers.get("X-Tenant-Id", type=int)
    if tenant != g.user["loginTenantId"]:
        return envelope(401, "wrong tenant")
    if g.user["username"] == "u4":
        return envelope(510, "no permission")
    page, size = request.args.get("pageNo", 1, int), request.args.get("pageSize", 10, int)
    if page > 100:
        return envelope(500, "SQL error near sys_user")
    name = request.args.get("realname", "*")
    rows = [u for u in USERS if u["loginTenantId"] == tenant and fnmatchcase(u["realname"], name)]
    records = rows[(page - 1) * size : page * size]
    return envelope(0, result={"records": records, "total": len(rows), "size": size})


@app.get("/jeecg-boot/test/jeecgDemo/list")
def record_list():
    return envelope(200, result={"records": RECORDS, "total": len(RECORDS)})


app.json.sort_keys = False
app.run("127.0.0.1", 0)
