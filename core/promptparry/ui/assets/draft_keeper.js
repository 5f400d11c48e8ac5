// A Streamlit text area reaches the server only when it loses focus, so a refresh would lose what was just typed.
// This commits it after a pause in typing, and holds the text in the browser until the server has it.
const PAUSE_MS = 400
let listener, timer, restoredFor

const editor = () => document.querySelector(".st-key-editor textarea")
const commit = () => editor()?.dispatchEvent(new FocusEvent("focusout", { bubbles: true }))

function restore(text) {
  Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(editor(), text)
  editor().dispatchEvent(new Event("input", { bubbles: true }))
}

export default function ({ data }) {
  document.removeEventListener("input", listener)
  listener = (event) => {
    if (event.target !== editor()) return
    localStorage.setItem(data.slot, event.target.value)
    clearTimeout(timer)
    timer = setTimeout(commit, PAUSE_MS)
  }
  document.addEventListener("input", listener)

  const held = localStorage.getItem(data.slot)
  if (held === data.saved) {
    localStorage.removeItem(data.slot)
  } else if (held !== null && restoredFor !== data.slot) {
    const waiting = setInterval(() => {
      if (!editor()) return
      clearInterval(waiting)
      restore(held)
    }, 50)
  }
  restoredFor = data.slot

  return () => {
    document.removeEventListener("input", listener)
    restoredFor = undefined
  }
}
