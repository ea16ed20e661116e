// Values that outlast a reload.

export class Stored {
  #latest = new Map();

  /** `storages` are read in order, and all are written. */
  constructor(name, ...storages) {
    this.prefix = `${name} `;
    this.storages = storages;
  }

  get(key) {
    if (this.#latest.has(key)) return this.#latest.get(key);
    const texts = this.storages.map((storage) => storage.getItem(this.prefix + key));
    return JSON.parse(texts.find(Boolean) ?? "null");
  }

  set(key, value) {
    this.delete(key);
    this.#latest.set(key, value);
    try {
      for (const each of this.storages) each.setItem(this.prefix + key, JSON.stringify(value));
    } catch (error) {
      // What is too large to store still lasts until a reload.
      if (error.name !== "QuotaExceededError") throw error;
    }
  }

  delete(key) {
    this.#latest.delete(key);
    for (const storage of this.storages) storage.removeItem(this.prefix + key);
  }

  /** The rest of each stored key that has this start. */
  keysAfter(start) {
    const whole = this.prefix + start;
    const keys = this.storages.flatMap(Object.keys).filter((key) => key.startsWith(whole));
    return keys.map((key) => key.slice(whole.length));
  }
}
