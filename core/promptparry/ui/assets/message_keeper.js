// A chat box reaches the server only when it is sent, so the browser holds what is typed until then.
const CHECK_MS = 200
let timer, known

const box = () => document.querySelector(".st-key-chat-message textarea")

export default function ({ data }) {
  const keep = () => {
    const now = box()
    if (!now) return
    if (now !== known?.box) {
      const held = localStorage.getItem(data.slot)
      if (held && !now.value) {
        Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(now, held)
        known = { box: now, text: held }
        now.dispatchEvent(new Event("input", { bubbles: true }))
        return
      }
    } else if (now.value === known.text) {
      return
    }
    known = { box: now, text: now.value }
    if (now.value) localStorage.setItem(data.slot, now.value)
    else localStorage.removeItem(data.slot)
  }
  // Sending empties the box without an event, so it is looked at rather than listened to.
  clearInterval(timer)
  const own = (timer = setInterval(keep, CHECK_MS))
  window.onpagehide = keep
  return () => {
    keep()
    clearInterval(own)
  }
}
