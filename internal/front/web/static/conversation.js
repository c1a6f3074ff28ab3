// What has been said about a change.
import { quoted, whereIs } from "./comments.js";
import { ago, counted, h, tag } from "./dom.js";

const shownAtFirst = 3;

export function drawConversation(messages, linkTo) {
  if (!messages?.length) return null;
  const draw = (message) =>
    h("div.message", null,
      h("p.byline", null, h("b", null, message.author), " ", tag(message.did), " ", message.label && h("code", null, message.label), " ", ago(message.time)),
      message.body && h("p.said", null, message.body),
      message.comments.map((comment) => h("div.on-line", null, linkTo(comment.path, whereIs(comment)), quoted(comment), h("p.said", null, comment.text))));
  const earlier = messages.slice(0, -shownAtFirst);
  return h("section.card", { id: "conversation" },
    h("h2", null, "Conversation ", h("span.count", null, `${messages.length}`)),
    earlier.length > 0 && h("details.earlier", null, h("summary", null, counted(earlier.length, "earlier message")), earlier.map(draw)),
    messages.slice(-shownAtFirst).map(draw));
}
