export async function serveImageFile(_call: object): Promise<boolean> {
  return false;
}
