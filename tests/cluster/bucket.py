"""bucket.py COMMAND ARGUMENT...: set up and inspect the tests' MinIO server, from its namespace."""

import hashlib
import hmac
import json
import os
import re
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from pyarrow import fs

ADDRESS = "127.0.0.1:9000"
URL, REGION = f"http://{ADDRESS}", "us-east-1"


def connect(**options):
    return fs.S3FileSystem(endpoint_override=URL, region=REGION, **options)


def wait():
    while True:
        with suppress(OSError), urlopen(f"{URL}/minio/health/cluster"):
            return
        time.sleep(0.05)


def create(bucket):
    connect(allow_bucket_creation=True).create_dir(bucket)


def keys(path):
    entries = connect().get_file_info(fs.FileSelector(path, recursive=True, allow_not_found=True))
    return sorted(entry.path.removeprefix(f"{path}/") for entry in entries if entry.is_file)


def buckets():
    return [entry.path for entry in connect().get_file_info(fs.FileSelector(""))]


def upload(folder, path):
    """Copy files, and leave no folder markers, as most tools do."""
    system = connect()
    for file in filter(Path.is_file, Path(folder).rglob("*")):
        with system.open_output_stream(f"{path}/{file.relative_to(folder)}", None) as stream:
            stream.write(file.read_bytes())


def download(path, folder):
    system = connect()
    for key in keys(path):
        Path(folder, key).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, key).write_bytes(system.open_input_file(f"{path}/{key}").read())


def credentials(bucket, read_prefix, write_prefix):
    """Return the variables of a user who may read under one prefix, and write under another."""

    def allow(actions, resource, **more):
        return {"Effect": "Allow", "Action": actions, "Resource": f"arn:aws:s3:::{resource}"} | more

    listable = {"StringLike": {"s3:prefix": [f"{read_prefix}/*", f"{write_prefix}/*"]}}
    writing = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
    statements = [
        allow(["s3:ListBucket"], bucket, Condition=listable),
        allow(["s3:GetObject"], f"{bucket}/{read_prefix}/*"),
        allow(writing, f"{bucket}/{write_prefix}/*"),
    ]
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    body = urlencode({"Action": "AssumeRole", "Version": "2011-06-15", "Policy": policy})
    with urlopen(Request(URL, body.encode(), signed_headers(body))) as response:
        answer = response.read().decode()
    tags = {
        "AWS_ACCESS_KEY_ID": "AccessKeyId",
        "AWS_SECRET_ACCESS_KEY": "SecretAccessKey",
        "AWS_SESSION_TOKEN": "SessionToken",
    }
    return {name: re.search(f"<{tag}>(.*?)<", answer)[1] for name, tag in tags.items()}


def signed_headers(body):
    """Return the headers of a POST to the token service, with AWS Signature Version 4."""

    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()

    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope, signed = f"{now[:8]}/{REGION}/sts/aws4_request", "host;x-amz-date"
    request = f"POST\n/\n\nhost:{ADDRESS}\nx-amz-date:{now}\n\n{signed}\n{digest(body)}"
    key = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest(request)}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    user = f"Credential={os.environ['AWS_ACCESS_KEY_ID']}/{scope}"
    authorization = f"AWS4-HMAC-SHA256 {user}, SignedHeaders={signed}, Signature={key.hex()}"
    return {"X-Amz-Date": now, "Authorization": authorization}


if __name__ == "__main__":
    # Cloud clients probe metadata addresses and public endpoints.
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "There is more than loopback."
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
