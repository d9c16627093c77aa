// The account's S3 keys, and the lines that set a client up with a new one.

import { element, fill } from "../dom.js";
import { button, copyText, field, select } from "../widgets.js";
import { ROOT } from "./connecting.js";
import { credentialsCard } from "./credentials.js";
import { copyField, note } from "./parts.js";

const KEYS = {
  route: "s3-keys",
  noun: "key",
  title: "S3 keys",
  about: "For backup tools and other programs that speak S3. Your top folders are the buckets.",
  // "Full access" is not on offer: no S3 request deletes for good at once, or manages the account.
  rights: {
    read: "Lists and downloads, and changes nothing.",
    add: "Uploads new files. It can't read, replace or delete, so most backup tools need more.",
    write: "Also replaces and deletes. That can be undone for a limited time.",
  },
  folder: "the folders there are its buckets",
  revoking: "Whatever uses this key stops working at once. So do the addresses that were presigned with it.",
  details: (key) => element("code", {}, key.access_key),
  present,
};

const variables = (key) => [`export AWS_ACCESS_KEY_ID=${key.access_key}`, `export AWS_SECRET_ACCESS_KEY=${key.secret_key}`];

const CLIENTS = {
  aws: {
    label: "AWS CLI",
    lines: (key) => [
      ...variables(key),
      "export AWS_DEFAULT_REGION=us-east-1",
      `aws --endpoint-url ${ROOT} s3 ${key.rights === "add" ? "cp FILE s3://BUCKET/" : "ls"}`,
    ],
  },
  rclone: {
    label: "rclone",
    lines: (key) => [
      "rclone config create strongroom s3 provider=Other \\",
      `  endpoint=${ROOT} \\`,
      `  access_key_id=${key.access_key} \\`,
      `  secret_access_key=${key.secret_key}`,
      key.rights === "add" ? "rclone copy --no-check-dest --s3-no-head FILE strongroom:BUCKET" : "rclone lsd strongroom:",
    ],
  },
  restic: {
    label: "restic",
    obstacle(key) {
      if (new URL(ROOT).pathname !== "/") return "restic can't use an endpoint that has a path. Set up rclone, and use restic's rclone backend.";
      return key.rights === "add" && "restic reads and deletes too, so it needs a key that may read and write.";
    },
    lines: (key) => [
      ...variables(key),
      `export RESTIC_REPOSITORY=s3:${ROOT}/backups`,
      key.rights === "read" ? "restic --no-lock snapshots" : "restic init",
    ],
  },
};

export const s3KeysCard = (context) => credentialsCard(KEYS, context);

function present(key) {
  return {
    body: [
      copyField("Endpoint", ROOT, { hint: "Use path-style addresses, and any region." }),
      copyField("Access key", key.access_key),
      copyField("Secret key", key.secret_key, { autofocus: true, hint: "Copy it now: it is not shown again." }),
      guide(key),
    ],
    loss: "The secret key is not shown again. You would have to make another key.",
  };
}

function guide(key) {
  const chooser = select({ value: "aws" }, Object.entries(CLIENTS).map(([value, { label }]) => [value, label]));
  const part = element("div", { className: "stack setup-lines" });
  chooser.onchange = () => {
    const client = CLIENTS[chooser.value];
    const [obstacle, text] = [client.obstacle?.(key), client.lines(key).join("\n")];
    fill(part, obstacle ? note(obstacle) : [element("pre", {}, text), button("Copy the lines", () => copyText(text), { icon: "copy" })]);
  };
  chooser.onchange();
  return [field("Connect with", chooser), part];
}
