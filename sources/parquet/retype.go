package parquet

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// retype corrects the types that Arrow's reader would refuse (durations) or give as
// bytes (JSON, enums, UUIDs), and reports whether it changed any.
func retype(column *pqarrow.SchemaField, stored *schema.Schema) (changed bool) {
	field := column.Field
	if len(column.Children) == 0 {
		return column.IsLeaf() && retypeLeaf(field, stored.Column(column.ColIndex).LogicalType())
	}
	members := make([]arrow.Field, len(column.Children))
	for i := range column.Children {
		changed = retype(&column.Children[i], stored) || changed
		members[i] = *column.Children[i].Field
	}
	if !changed {
		return false
	}
	switch t := field.Type.(type) {
	case *arrow.StructType:
		field.Type = arrow.StructOf(members...)
	case *arrow.FixedSizeListType:
		field.Type = arrow.FixedSizeListOfField(t.Len(), members[0])
	case arrow.ListLikeType:
		field.Type = arrow.ListOfField(members[0])
	}
	return true
}

func retypeLeaf(field *arrow.Field, logical schema.LogicalType) bool {
	switch id := field.Type.ID(); {
	case id == arrow.DURATION:
		field.Type = arrow.PrimitiveTypes.Int64
	case id == arrow.BINARY && (logical.Equals(schema.JSONLogicalType{}) || logical.Equals(schema.EnumLogicalType{})):
		field.Type = arrow.BinaryTypes.String
	case id == arrow.FIXED_SIZE_BINARY && logical.Equals(schema.UUIDLogicalType{}):
		field.Metadata = arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName}, []string{"arrow.uuid"})
	default:
		return false
	}
	return true
}
