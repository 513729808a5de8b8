// The recording's tree of stacks. A stack is a row number, and 0 is none.

export class Stacks {
  constructor({ strings, modules, frames, stacks }, allocatorFrames) {
    Object.assign(this, { strings, modules, frames, parents: stacks.parent, leaves: stacks.frame });
    this.allocatorFrames = allocatorFrames;
    this.count = stacks.parent.length;
    this.depths = new Int32Array(this.count);
    // Skew-binary jump pointers: any ancestor is a logarithmic number of steps away.
    this.jumps = new Int32Array(this.count);
    const { depths, jumps } = this;
    for (let stack = 1; stack < this.count; stack++) {
      const parent = this.parents[stack];
      const far = jumps[parent];
      const even = depths[parent] - depths[far] === depths[far] - depths[jumps[far]];
      depths[stack] = depths[parent] + 1;
      jumps[stack] = even ? jumps[far] : parent;
    }
  }

  nameId(stack) {
    return this.frames.name[this.leaves[stack]];
  }

  text(nameId) {
    return this.strings[nameId] || "[unnamed]";
  }

  name(stack) {
    return this.text(this.nameId(stack));
  }

  isType(stack) {
    return Boolean(this.frames.is_type && this.frames.is_type[this.leaves[stack]]);
  }

  isInlined(stack) {
    return Boolean(this.frames.inlined[this.leaves[stack]]);
  }

  // The source file, or else the module, without its folders.
  file(stack) {
    const frame = this.leaves[stack];
    const path = this.frames.file[frame] || this.modules.path[this.frames.module[frame]];
    return this.strings[path].split("/").pop();
  }

  place(stack) {
    const frame = this.leaves[stack];
    const line = this.frames.file[frame] && this.frames.line[frame];
    return line ? `${this.file(stack)}:${line}` : this.file(stack);
  }

  // Its first `depth` frames from the root, or 0 if it has fewer.
  prefix(stack, depth) {
    if (depth < 1 || depth > this.depths[stack]) return 0;
    while (this.depths[stack] > depth) {
      stack = this.depths[this.jumps[stack]] >= depth ? this.jumps[stack] : this.parents[stack];
    }
    return stack;
  }

  // Its part whose leaf is the code that asked.
  site(stack) {
    for (let frames = this.allocatorFrames[stack]; frames; frames--) stack = this.parents[stack];
    return stack;
  }

  // Leaf first.
  path(stack) {
    const path = [];
    for (; stack; stack = this.parents[stack]) path.push(stack);
    return path;
  }

  // For each stack, its innermost part whose leaf has a name that passes the test, or 0.
  innermost(test) {
    const passes = this.strings.map((text) => test(text || "[unnamed]"));
    const found = new Int32Array(this.count);
    for (let stack = 1; stack < this.count; stack++) {
      found[stack] = passes[this.nameId(stack)] ? stack : found[this.parents[stack]];
    }
    return found;
  }
}
