//! Files in and out.

pub mod checkpoint;
pub mod draft;
pub mod files;
pub mod geometry_out;
pub mod gis;
pub mod gmsh;
pub mod identity;
pub mod layer;
pub mod moments;
pub mod networks;
mod numerals;
pub mod sites;
pub mod table;
pub mod table_in;
pub mod table_out;
pub mod timeline;
pub mod zarr;
