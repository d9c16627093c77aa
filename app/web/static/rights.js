// What the signed-in user may do in a space, by the `rights` that the API gives for it.

export const mayWrite = (space) => space.rights === "write" || space.rights === "full";

// Whether the user may delete for good and move items out: true at home, and for a team's manager.
export const mayManage = (space) => space.rights === "full";

// Only the owner can share what a colleague has shared with the user.
export const mayShare = (space) => mayWrite(space) && space.kind !== "shared";

// Who may do what mayManage asks about, to follow "only".
export const managersOf = (space) => (space.kind === "shared" ? "its owner" : "the team's managers");
