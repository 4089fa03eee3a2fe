// A log's lines in memory, and a search through them.

/** Past either limit the oldest lines go. The download has them all. */
const maxLines = 2_000_000;
const maxCharacters = 200_000_000;
/** So many lines are searched between two frames. */
const searchSlice = 50_000;

export class Lines {
  /** @type {string[]} */ texts = [];
  /** @type {number[]} */ times = [];
  /** @type {string[]} */ sources = [];
  characters = 0;
  /** Counts the lines that have gone. */
  dropped = 0;

  /** @type {RegExp | null} */ pattern = null;
  /** @type {number[]} Indexes of the lines that match, of the first `searched`. */ matches = [];
  searched = 0;

  get length() {
    return this.texts.length;
  }

  /** @param {Api.LogtextLine[]} lines */
  add(lines) {
    let [stamp, time] = ['', 0];
    for (const line of lines) {
      if (line.time !== stamp) [stamp, time] = [line.time, Date.parse(line.time)];
      this.texts.push(line.text);
      this.times.push(time);
      this.sources.push(line.source);
      this.characters += line.text.length;
    }
    while (this.length > maxLines || this.characters > maxCharacters) this.drop(Math.ceil(this.length / 10));
  }

  /** @param {number} count */
  drop(count) {
    for (const text of this.texts.splice(0, count)) this.characters -= text.length;
    this.times.splice(0, count);
    this.sources.splice(0, count);
    this.matches = this.matches.filter((index) => index >= count).map((index) => index - count);
    this.searched = Math.max(0, this.searched - count);
    this.dropped += count;
  }

  /**
   * Begins a search for plain text in any letter case.
   * @param {string} text
   */
  seek(text) {
    this.pattern = text ? new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')})`, 'i') : null;
    [this.matches, this.searched] = [[], 0];
  }

  /** Searches one slice further, and reports whether more is left. */
  search() {
    if (!this.pattern) return false;
    for (const end = Math.min(this.length, this.searched + searchSlice); this.searched < end; this.searched++) {
      if (this.pattern.test(this.texts[this.searched])) this.matches.push(this.searched);
    }
    return this.searched < this.length;
  }
}
