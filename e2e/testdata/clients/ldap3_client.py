"""Uses the example data through ldap3, with its schema checks on, and prints what it sees.

Arguments: HOST:PORT, the admin's password file, the CA's file.
"""

import pathlib
import ssl
import sys

import ldap3
from ldap3.core.exceptions import LDAPException

SUFFIX = "dc=muster,dc=internal"
SERVICES = "ou=services," + SUFFIX
BATCH = "cn=batch," + SERVICES
ALICE = "uid=alice,ou=accounts," + SUFFIX
PAGED_RESULTS = "1.2.840.113556.1.4.319"

address, password_file, ca_file = sys.argv[1:]
# ldap3 compares only the DNS names in a certificate.
tls = ldap3.Tls(validate=ssl.CERT_REQUIRED, ca_certs_file=ca_file, valid_names=["localhost"])
server = ldap3.Server(address, get_info=ldap3.ALL, tls=tls)


def connect(user, password):
    return ldap3.Connection(
        server, user, password, auto_bind=ldap3.AUTO_BIND_TLS_BEFORE_BIND, check_names=True, raise_exceptions=True
    )


def refused(what, operation):
    try:
        operation()
        print(what + ": succeeded")
    except LDAPException as error:
        print(what + ":", type(error).__name__)


def read(dn):
    conn.search(dn, "(objectClass=*)", ldap3.BASE, attributes=["*", "+"])
    return conn.response[0]["attributes"]


def unknown_names():
    """Returns the attributes and classes in use that the published schema lacks."""
    unknown = set()
    for base, scope in [(SUFFIX, ldap3.SUBTREE), ("", ldap3.BASE), ("cn=Subschema", ldap3.BASE)]:
        conn.search(base, "(objectClass=*)", scope, attributes=["*", "+"])
        assert conn.entries, base
        for entry in conn.response:
            attributes = entry["attributes"]
            unknown.update(a for a in attributes if a not in server.schema.attribute_types)
            unknown.update(c for c in attributes["objectClass"] if c not in server.schema.object_classes)
    return sorted(unknown)


def pages():
    sizes, names, cookie = [], [], None
    while cookie != b"":
        conn.search(SERVICES, "(objectClass=musterInstance)", attributes=["cn"], paged_size=2, paged_cookie=cookie)
        sizes.append(len(conn.entries))
        names += [entry.cn.value for entry in conn.entries]
        cookie = conn.result["controls"][PAGED_RESULTS]["value"]["cookie"]
    return sizes, sorted(names)


conn = connect("cn=admin," + SUFFIX, pathlib.Path(password_file).read_text())
print("tls:", conn.tls_started)
print("root:", server.info.naming_contexts, server.info.vendor_name)
print("whoami:", conn.extend.standard.who_am_i())
print("not in the schema:", unknown_names())
web = read("cn=web-2,cn=web," + SERVICES)
print("typed:", repr(web["musterPort"]), repr(web["musterServing"]), sorted(web["musterTag"]), type(web["createTimestamp"]).__name__)
print("pages:", *pages())
refused("unknown attribute", lambda: conn.search(SERVICES, "(nonsense=1)"))

job = "cn=job-1," + BATCH
conn.add(job, ["musterInstance", "dynamicObject"], {"host": "job.example.net", "musterPort": 9000, "entryTtl": 600})
conn.modify(job, {"musterPort": [(ldap3.MODIFY_INCREMENT, [1])], "musterTag": [(ldap3.MODIFY_ADD, ["blue"])]})
stored = read(job)
print("modified:", stored["musterPort"], stored["musterTag"])
print("compare:", conn.compare(job, "musterTag", "BLUE"), conn.compare(job, "musterTag", "green"))
print("lease:", 0 < stored["entryTtl"] <= 600)
conn.modify_dn(job, "cn=job-2")
job = "cn=job-2," + BATCH
print("renamed:", read(job)["cn"])
conn.delete(job)
refused("deleted", lambda: read(job))

connect(ALICE, "alice-secret").extend.standard.modify_password(old_password="alice-secret", new_password="changed")
print("new password:", connect(ALICE, "changed").extend.standard.who_am_i())
refused("old password", lambda: connect(ALICE, "alice-secret"))
generated = conn.extend.standard.modify_password(ALICE)
print("generated password:", connect(ALICE, generated).extend.standard.who_am_i())
