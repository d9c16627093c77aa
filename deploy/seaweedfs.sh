#!/bin/sh
# SeaweedFS as one S3 server with one bucket. `serve` runs it, and `ready` is its health check.
set -eu

get() { curl --fail --silent --noproxy '*' --max-time 3 --header 'Accept: application/json' "$@"; }
bucket=http://127.0.0.1:8888/buckets/strongroom
# SeaweedFS's sweep of empty folders can take along an object that was written a moment before.
# This attribute of the bucket turns it off.
no_sweep=Seaweed-X-Amz-Allow-Empty-Folders
has_bucket() { get "$bucket?metadata=true" | grep -q "$no_sweep"; }

if [ "$1" = ready ]; then
    has_bucket
    get --output /dev/null http://127.0.0.1:8333/healthz
    get http://127.0.0.1:9333/dir/status | grep -q 127.0.0.1:8080 # The volumes have reported in.
    exit
fi

# weed looks for its settings in the working folder first. This one is in memory.
umask 077
cd /tmp
key=$(cat /secrets/s3/key)
password=$(cat /secrets/s3-index/password)

cat >s3.json <<END
{"identities": [{
  "name": "strongroom",
  "credentials": [{"accessKey": "strongroom", "secretKey": "${key:?}"}],
  "actions": ["Read:strongroom", "Write:strongroom", "List:strongroom"]
}]}
END

cat >filer.toml <<END
[postgres2]
enabled = true
hostname = "s3-index"
port = 5432
username = "seaweedfs"
password = "${password:?}"
database = "seaweedfs"
sslmode = "disable"
connection_max_idle = 10
connection_max_open = 50
enableUpsert = true
upsertQuery = """
  INSERT INTO "%[1]s" (dirhash, name, directory, meta) VALUES (\$1, \$2, \$3, \$4)
  ON CONFLICT (dirhash, name) DO UPDATE SET directory = EXCLUDED.directory, meta = EXCLUDED.meta
"""
createTable = """
  CREATE TABLE IF NOT EXISTS "%s" (
    dirhash BIGINT, name TEXT COLLATE "C", directory TEXT, meta BYTEA, PRIMARY KEY (dirhash, name)
  )
"""
END

# Room is claimed 1 GiB at a time, and not 7, so that a small disk will do.
cat >master.toml <<END
[master.volume_growth]
copy_1 = 1
END

(
    until get --output /dev/null http://127.0.0.1:8888/; do sleep 1; done
    until has_bucket; do
        get --output /dev/null "$bucket?metadata=true" ||
            echo 's3.bucket.create -name strongroom' | weed shell -master 127.0.0.1:9333 || true
        get --request PUT --header "$no_sweep: true" "$bucket?tagging" || sleep 1
    done
) &

# Only the S3 port asks for credentials, so the other servers stay on loopback.
exec weed -logtostderr=true server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.volumeSizeLimitMB=1024 \
    -volume.max=0 -volume.preStopSeconds=0 \
    -s3 -s3.ip.bind=0.0.0.0 -s3.config=/tmp/s3.json -s3.iam=false -s3.port.iceberg=0 \
    -s3.allowDeleteBucketNotEmpty=false
