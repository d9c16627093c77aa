// The dialog that gives a leaver's files, links and shared folders to someone else.

import { apiUrl, call, get } from "../api.js";
import { ask } from "../dialogs.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import { formatSize } from "../sizes.js";
import { field, select } from "../widgets.js";
import { note } from "./parts.js";
import { fetchCurrent } from "./quotas.js";

// Gives what to tell the administrator.
export async function handOver(account) {
  const { items } = await get(apiUrl("accounts"));
  const heirs = items.filter((other) => other.id !== account.id && !other.disabled);
  const room = ({ quota, used }) => (quota === null ? "" : ` (${formatSize(Math.max(quota - used, 0))} free)`);
  const working = element("p", { className: "quiet", role: "status", hidden: true }, "Handing over. This goes on even if you close the page.");
  return ask({
    title: `Hand over the files of ${account.name}`,
    action: "Hand over",
    body: [
      note(`All their files (${formatSize(account.used)}) move into a new folder, “From ${account.name}”, with their versions and the trash. Their links and shared folders get the new owner, and work as before.`),
      !account.disabled && element("p", { className: "warning" }, `This also disables ${account.name}, who can then no longer sign in.`),
      field("Give them to", select({ name: "heir", required: true }, [["", "Choose…"], ...heirs.map((heir) => [heir.id, heir.name + room(heir)])])),
      working,
    ],
    async submit(values) {
      const [heir] = await Promise.all([heirs.find(({ id }) => id === values.heir), account].map((each) => fetchCurrent("account", each)));
      working.hidden = false;
      try {
        const { files, links, grants } = await call("POST", apiUrl("accounts", [account.name, "hand-over"]), { to: heir.name });
        return `${heir.name} got ${count(files, "file")}, ${count(links, "link")} and ${count(grants, "shared folder")}.`;
      } catch (error) {
        if (!error.status || error.status >= 500) error.message += " Nothing is lost. Choose Hand over again to move what is left.";
        throw error;
      } finally {
        working.hidden = true;
      }
    },
  });
}
