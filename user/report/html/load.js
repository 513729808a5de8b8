// Unpacks what page.c put in the page. docs/format.md describes the recording, and
// page_digest.c writes the digest.

function embeddedBytes(id) {
  const text = document.getElementById(id).textContent;
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function unpack(packed) {
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export async function loadEmbedded() {
  const packed = ["recording", "digest"]
    .map((id) => new Blob([embeddedBytes(id)], { type: "application/gzip" }));
  const [recording, digest] = await Promise.all(packed.map(unpack));
  return { packed: packed[0], recording, digest };
}
