/** The WebAssembly module, gzipped and in base 64. The build writes binary.js. */
declare const binary: string;
export default binary;
