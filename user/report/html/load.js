// Unpacks what page.c put in the page. docs/format.md describes the recording.

function embeddedBytes(id) {
  const text = document.getElementById(id).textContent;
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

export async function loadEmbedded() {
  const packed = new Blob([embeddedBytes("recording")], { type: "application/gzip" });
  const unpacked = packed.stream().pipeThrough(new DecompressionStream("gzip"));
  return {
    packed,
    recording: await new Response(unpacked).json(),
    words: JSON.parse(new TextDecoder().decode(embeddedBytes("words"))),
  };
}
