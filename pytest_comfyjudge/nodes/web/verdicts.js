// Shows the verdicts on the node. The editor shows no text from a node that it does not know.
import { app } from "../../scripts/app.js";

app.registerExtension({
  name: "comfyjudge.verdicts",
  nodeCreated(node) {
    if (!["ComfyJudgeGate", "ComfyJudgeBest"].includes(node.comfyClass)) return;
    const box = document.createElement("textarea");
    box.className = "comfy-multiline-input";
    box.readOnly = true;
    box.placeholder = "The verdicts appear here.";
    // The option keeps it out of the job, and the property out of the saved file.
    const options = { serialize: false, getMinHeight: () => 100 };
    node.addDOMWidget("verdicts", "verdicts", box, options).serialize = false;
    node.setSize([Math.max(node.size[0], 400), node.computeSize()[1]]);

    const onExecuted = node.onExecuted;
    node.onExecuted = function (output) {
      onExecuted?.call(this, output);
      box.value = (output?.text ?? []).join("\n\n");
    };
  },
});
