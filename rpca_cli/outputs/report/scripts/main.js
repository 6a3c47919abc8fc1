// Where every page starts. A survey in one file holds each camera's page as a template.

const chosen = document.getElementById(`camera-${new URLSearchParams(location.search).get("camera")}`);
if (chosen) document.body.replaceChildren(chosen.content);

await (document.getElementById("viewer") ? import("./views.js") : import("./survey.js"));
